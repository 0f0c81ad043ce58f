"""Work that can be resumed, and shared among processes or a cluster."""
