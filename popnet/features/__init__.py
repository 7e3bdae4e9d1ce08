"""Pretrained encoders, the feature cache, and what is computed from history."""
