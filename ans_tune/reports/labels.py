"""How settings, metrics and numbers are spelled for a reader."""

from collections.abc import Sequence

from ans_tune.catalog.metrics import METRICS
from ans_tune.catalog.settings import SETTINGS
from ans_tune.jobs import Params, Value


def metric_title(name: str) -> str:
    return METRICS[name].title


def metric_words(name: str) -> str:
    """The metric's title as it is written inside a sentence."""
    return METRICS[name].words


def spell_score(value: float, name: str, decimals: int = 4) -> str:
    in_own_units = METRICS[name].decimals is None
    return spell_value(float(value), decimals + 1) if in_own_units else f"{value:.{decimals}f}"


def setting_label(name: str) -> str:
    return (name in SETTINGS and SETTINGS[name].label) or name.replace("_", " ").replace(".", " ")


def spell_value(value: Value, digits: int = 3) -> str:
    if not isinstance(value, float):
        return str(value).lower()
    # The second format writes 1e+03 as 1000.
    return f"{float(f'{value:.{digits}g}'):.12g}"


def spell_apart(values: Sequence[Value], digits: int) -> list[str]:
    """The values, with as many more digits as it takes to tell them apart."""
    while len(set(words := [spell_value(value, digits) for value in values])) < len(values) and digits < 12:
        digits += 1
    return words


def spell_params(params: Params) -> list[str]:
    return [f"{setting_label(name)} = {spell_value(value)}" for name, value in params.items()]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)
