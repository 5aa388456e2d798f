"""From trials to a model: choosing, mixing, calibrating and writing it."""
