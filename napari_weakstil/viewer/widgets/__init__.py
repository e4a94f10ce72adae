"""Qt widgets. Each shows the controller's state and passes on what the user does."""
