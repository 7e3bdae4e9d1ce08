"""Predict a social video's popularity from its first seconds, its headline and its channel, and see why."""

import os

# Both libraries report usage unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
