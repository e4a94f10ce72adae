"""The line between high and low. Light to import, for the command line's defaults."""

DEFAULT_CUTOFF_PERCENT = 20.0
"""The paper's."""
