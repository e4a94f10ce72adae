"""Makes the bundled model and its card. It is left out of the wheel, and nothing imports it."""
