"""Loaders that turn a source into arrays."""
