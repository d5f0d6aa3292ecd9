"""From a formula and a table's columns to columns of numbers."""
