"""Classifiers as scikit-learn estimators."""
