"""Fit heads to slide-level labels, and measure them."""
