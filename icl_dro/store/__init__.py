"""Everything on disk: workdirs, checkpoints, exports and results. See `docs/formats.md`."""
