"""Contrasts and their Bayes factors, tests of behaviour, and trial-wise latents."""
