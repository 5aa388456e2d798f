"""Studies and models store the number of the rules that read their data, and are read by those ever after.

A change to the features, labels, split or fingerprint of data that could be read before needs a new switch, and a new
number that turns it on. Other code asks the switches, and never the number.
"""

from dataclasses import dataclass, replace

from ans_tune.errors import InputError


@dataclass(frozen=True)
class ReadingRules:
    local_notation: bool = False
    """Negative amounts, durations and dates in any order. A column's marks and order of day and month are stored."""
    typed_files: bool = False
    """Categories, periods and an index count as such, a retyped code is still known, and a split may be a workbook."""
    split_in_fingerprint: bool = False
    """An image folder's fingerprint covers which file went where."""
    derived_features: bool = False
    """Dates give their weekday, month and hour, and columns of free text are found and give n-grams."""
    wide_digits: bool = False
    """Full-width digits are digits."""
    row_copies: bool = False
    """Copies of a row stay on one side of a split."""
    units: bool = False
    """90% is 0.9. Currencies, units and bounds give flags, and a few words cost no column its numbers."""
    column_conventions: bool = False
    """Row counters go. A column named target or label is the target, in which NA is missing and YES is yes."""
    spellings: bool = False
    """Another Unicode form or width is the same name. Digits typed as text are names, and nA is no empty cell."""
    sheet_layout: bool = False
    """Merged cells are filled, and no data row is taken for the header."""
    hashed_values: bool = False
    """N-grams fall into buckets, and rare categories are hashed."""
    related_rows: bool = False
    """Dates, people and copies of an image are found and held out together. Mixing and calibrating respect them."""
    all_images: bool = False
    """AVIF, HEIC and other files are read, and pixels of more than 8 bits are scaled by the training images' range."""
    encoder_steps: bool = False
    """An encoder's own pooling, layers, prompt and preprocessing are followed."""


_RULES = {1: ReadingRules()}
_RULES[2] = replace(_RULES[1], local_notation=True, typed_files=True, split_in_fingerprint=True)
_RULES[3] = replace(_RULES[2], derived_features=True, wide_digits=True, row_copies=True)
_RULES[4] = replace(
    _RULES[3],
    units=True,
    column_conventions=True,
    spellings=True,
    sheet_layout=True,
    hashed_values=True,
    related_rows=True,
    all_images=True,
    encoder_steps=True,
)
READING = max(_RULES)
"""The number that new studies get."""


def rules_of(reading: int) -> ReadingRules:
    if reading not in _RULES:
        raise InputError(
            f"These data were read by the rules of a newer ans-tune ({reading}). Upgrade ans-tune."
        )
    return _RULES[reading]
