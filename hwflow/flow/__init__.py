"""The steps, the run directory that they fill, and the rules for what must run again."""
