"""Decisions from a trained run: which thumbnail, which headline."""
