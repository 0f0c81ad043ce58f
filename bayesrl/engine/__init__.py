"""Running a model over trials."""
