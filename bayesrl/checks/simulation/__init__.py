"""Simulated subjects and grids of predictions."""
