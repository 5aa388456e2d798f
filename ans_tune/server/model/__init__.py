"""`serve-model`: one exported model behind HTTP. It needs no database and no Ray."""
