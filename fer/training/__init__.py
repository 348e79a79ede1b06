"""Training networks: batches, augmentation, the training step, and the trainer of many folds."""
