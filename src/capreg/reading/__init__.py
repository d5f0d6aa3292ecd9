"""From paths to a cohort."""
