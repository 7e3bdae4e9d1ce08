"""Frames from video and picture files."""
