"""The terms of the score. Each fits, scores, saves and loads itself."""
