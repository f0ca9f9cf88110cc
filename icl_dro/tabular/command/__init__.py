"""The command line around the estimators and the check."""
