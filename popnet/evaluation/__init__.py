"""Metrics, intervals and the verdict on content."""
