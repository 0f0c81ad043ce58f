"""Maximum likelihood, subject by subject."""
