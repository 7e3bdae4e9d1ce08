"""Why a video got its score."""
