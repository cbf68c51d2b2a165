"""Linearised transport as scikit-learn estimators."""
