"""Hierarchical Bayesian reinforcement-learning models of people's choices."""
