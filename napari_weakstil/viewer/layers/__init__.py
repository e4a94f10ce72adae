"""napari layers, as views of the controller's state."""
