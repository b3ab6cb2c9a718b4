"""Bringing a stack of masks up on an optical bench, from the camera's frames alone."""
