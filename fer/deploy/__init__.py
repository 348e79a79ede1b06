"""Prediction and ONNX export."""
