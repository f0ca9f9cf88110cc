"""Measurements of any predictor on any problem."""
