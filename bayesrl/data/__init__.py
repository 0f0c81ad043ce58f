"""Trials and tasks. `read` and `study` are the ways in from files; `reading` does their work."""
