"""Pretrained networks, which the extra `neural` runs with onnxruntime."""
