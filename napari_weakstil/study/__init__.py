"""Slides with their beds, settings and readers' work."""
