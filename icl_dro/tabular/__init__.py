"""The pretrained regressor for small, dirty tables, and the command around it."""
