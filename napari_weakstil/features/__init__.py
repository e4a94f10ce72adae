"""The slow half: from a slide to cached features. It depends on slide and encoder alone."""
