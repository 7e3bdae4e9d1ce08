"""A run in the browser and over HTTP."""
