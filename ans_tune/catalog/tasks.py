"""The kinds of prediction."""

from typing import Literal

Task = Literal["classification", "regression"]
Label = int | float | str
"""A class, as the user's data name it."""
