"""The hierarchy, its samplers, maximum likelihood and saved fits."""
