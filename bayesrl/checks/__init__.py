"""Comparing models and checking them against behaviour."""
