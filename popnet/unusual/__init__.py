"""Which headlines are unlike those that a run has seen."""
