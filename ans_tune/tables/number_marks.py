"""Whether the mark in 7.500 or 7,500 sets off decimals or thousands."""

import pandas as pd

_DECIMAL_COMMA = r"[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?|[1-9]\d{0,2}(\.\d{3})+)"
_DECIMAL_POINT = r"[-+]?(\d*\.\d+([eE][-+]?\d+)?|[1-9]\d{0,2}(,\d{3})+(\.\d+)?)"
EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
OTHER_MARK = {".": ",", ",": "."}


def decimal_marks(text: pd.Series) -> set[str]:
    """The decimal marks that some cell proves to be in use."""
    clear = text[~text.str.fullmatch(EITHER_WAY)]
    patterns = {",": _DECIMAL_COMMA, ".": _DECIMAL_POINT}
    return {mark for mark, pattern in patterns.items() if clear.str.fullmatch(pattern).any()}


def respelled(text: pd.Series, mark: str) -> pd.Series:
    """With a decimal point and no other mark. Cells that can be read either way have `mark` for their decimals."""
    either = text.str.fullmatch(EITHER_WAY)
    commas = text.str.fullmatch(_DECIMAL_COMMA) & (~either | (mark == ","))
    points = text.str.fullmatch(_DECIMAL_POINT) & ~commas
    text = text.mask(points, text.str.replace(",", ""))
    return text.mask(commas, text.str.replace(".", "").str.replace(",", "."))
