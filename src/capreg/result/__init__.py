"""Labelled results, and the model that scores new subjects."""
