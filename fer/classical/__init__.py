"""Classifiers as scikit-learn estimators, built to share one distance matrix between folds."""
