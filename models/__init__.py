"""The model library: one file a model."""
