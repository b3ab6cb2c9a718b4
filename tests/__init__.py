"""A regular package, so that it hides the top-level `tests` that some wheels install."""
