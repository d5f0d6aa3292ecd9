"""The published estimator, which maximises the likelihood over all directions."""
