"""The data and networks behind `scripts/train_detector.py`."""
