"""From a slide, a bed and a model to a score."""
