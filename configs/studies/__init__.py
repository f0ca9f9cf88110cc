"""One config for each study, with its seeds, its budgets and its sweeps."""
