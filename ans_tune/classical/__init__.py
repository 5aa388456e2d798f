"""Trains the trials that are no networks: boosted trees, extra trees and linear models."""
