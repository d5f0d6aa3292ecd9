"""A cohort joined to its table, and screened."""
