"""Fits to a matrix of numbers, built on the pretrained network."""
