"""A backbone without layers, so that a regulariser acts on the given features themselves."""

from torch import nn


def identity():
    return nn.Identity()
