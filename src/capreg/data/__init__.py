"""Cohorts, covariate designs, and the checked study that joins them."""
