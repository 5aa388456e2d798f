"""The unregularised network."""

from ans_tune.methods.base import Method


class PlainNetwork(Method):
    """The backbone and its head, as every method has them before it overrides anything."""
