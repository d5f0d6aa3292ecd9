"""The numerical core: arrays in, directions out."""
