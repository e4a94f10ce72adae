"""The recipe of the bundled model, and the measurements on its card."""
