"""What a run leaves on disk: workdirs, checkpoints, exports, and the migrations of old ones."""
