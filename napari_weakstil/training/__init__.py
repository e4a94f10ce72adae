"""Fitting, metrics and the recipe of the bundled model."""
