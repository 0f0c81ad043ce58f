"""The benchmarks. Each module's ``run`` gives the rows of one table."""
