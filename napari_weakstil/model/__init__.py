"""Encoders, TILMIL heads and the model file."""
