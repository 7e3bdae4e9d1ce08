"""A trained run, loaded: the one way to a score."""
