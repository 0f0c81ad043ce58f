"""What a model is: parameters, priors, learning and choice rules."""
