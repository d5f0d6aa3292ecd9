"""The summary, the plots and the report."""
