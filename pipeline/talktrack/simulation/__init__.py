"""Scenes of talkers in a room, rendered with their truth."""
