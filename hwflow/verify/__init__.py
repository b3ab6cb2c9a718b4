"""Read the written files back, and find out what they would do once made."""
