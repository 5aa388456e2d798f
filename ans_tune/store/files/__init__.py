"""The files that belong to a store: checkpoints and copies of data, and which store owns them."""
