"""Parsers: one file in, arrays and labels out."""
