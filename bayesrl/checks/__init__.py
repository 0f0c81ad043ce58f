"""Predictive checks, and sensitivity to priors and specifications."""
