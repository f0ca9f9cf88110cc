"""From files and frames to typed columns. The estimators, the check and the command all use it."""
