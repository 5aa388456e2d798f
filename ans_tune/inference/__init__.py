"""Trained networks outside a study: their predictions, calibration, ensembles and exported form."""
