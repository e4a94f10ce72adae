"""What lies on the canvas itself: the mouse, the keys, the overview and the legend."""
