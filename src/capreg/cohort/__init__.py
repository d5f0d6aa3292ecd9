"""From scans to one checked matrix for each observation."""
