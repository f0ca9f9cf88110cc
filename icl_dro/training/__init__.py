"""The compiled step, and the loop that checkpoints and logs around it."""
