"""Scores of tracks against truth, and plots of both."""
