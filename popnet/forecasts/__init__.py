"""Views to come, from the first hours after publication."""
