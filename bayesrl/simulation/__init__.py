"""Tasks, and a model playing them."""
