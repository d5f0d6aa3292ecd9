"""Poses a study to the solver and to inference, and keeps what they compute."""
