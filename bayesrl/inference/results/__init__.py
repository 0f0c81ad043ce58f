"""A `Fit`: its named draws, summaries, cautions and file."""
