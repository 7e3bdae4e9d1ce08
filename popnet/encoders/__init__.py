"""Pretrained models, their ONNX graphs, and the feature cache."""

HEADLINE_CHARACTERS = 400  # that are read of a headline
