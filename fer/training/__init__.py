"""Lightning modules and datamodules, augmentation, and the fast fold trainer."""
