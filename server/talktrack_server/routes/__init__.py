"""The paths that clients ask for, and who may."""
