"""The default sampler: per-subject Metropolis steps and group updates, all compiled."""
