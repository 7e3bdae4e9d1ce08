"""Pretrained models, their ONNX graphs, and the feature cache."""
