"""From files to trials; study files; tasks."""
