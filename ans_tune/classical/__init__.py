"""Trains the trials that are no networks: trees, linear models and neighbours."""
