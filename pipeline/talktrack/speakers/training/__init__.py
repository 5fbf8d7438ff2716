"""Fit a speaker model to recordings of known people."""
