"""Metrics, calibration and mixtures of predictions."""
