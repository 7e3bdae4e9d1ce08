"""A trained run, loaded: the one way to a score."""

MODEL_FOLDER = "model"  # within a run folder
