"""Tests, intervals and diagnostics, on arrays."""
