"""Faults of the set-up, as the sound shows them. The live watch and `check` share all of it."""
