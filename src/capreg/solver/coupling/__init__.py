"""Covariate assisted SVD: a signal in each of two sets, whose correlation follows covariates."""
