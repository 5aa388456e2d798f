"""The server: a queue and a few routes, over the same API that a local study runs through."""
