"""What a run reads of a video: one file for each input."""
