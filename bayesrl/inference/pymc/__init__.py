"""The same model in PyMC, and NUTS on it."""
