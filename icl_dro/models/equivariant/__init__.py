"""A transformer whose weights are shared over the columns."""
