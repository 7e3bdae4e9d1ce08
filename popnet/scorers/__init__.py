"""The terms of the score that are not neural, stored as arrays."""
