"""From data to a folder of results: the plan, the fits and resuming."""
