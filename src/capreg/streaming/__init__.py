"""Series that are too wide for matrices, and stay in their files."""
