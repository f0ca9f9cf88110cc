"""Solver attention: an encoder whose heads each solve a weighted kernel regression exactly."""
