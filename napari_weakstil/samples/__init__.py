"""Generated and public slides for demos and tests."""
