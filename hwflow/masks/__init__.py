"""Heights into the files that mask makers take."""
