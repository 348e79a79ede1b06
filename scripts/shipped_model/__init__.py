"""The steps of `train_shipped_model.py`."""
