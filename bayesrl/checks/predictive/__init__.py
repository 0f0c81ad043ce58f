"""Predictive checks: observed behaviour against a model's replicates of it."""
