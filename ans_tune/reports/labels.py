"""How settings, metrics and numbers are spelled for a reader."""

import json
from collections.abc import Sequence

from ans_tune.catalog import methods
from ans_tune.catalog.metrics import metric_named
from ans_tune.jobs import Params, Value
from ans_tune.spec.setting_table import BUILT_IN_SETTINGS, SettingTable
from ans_tune.spec.study import StudySpec
from ans_tune.spec.workloads.own_code import NO_METHOD


def method_label(name: str) -> str:
    return "Trials" if name == NO_METHOD else methods.method_label(name)


def metric_title(name: str) -> str:
    return metric_named(name).title


def metric_words(name: str) -> str:
    """The metric's title as it is written inside a sentence."""
    return metric_named(name).words


def measured(spec: StudySpec, name: str, rows: str = "Validation") -> str:
    """A score with the rows that it is from. Only the user knows the rows that their own code reads."""
    return f"{rows} {metric_words(name)}" if spec.workload.has_data else metric_title(name)


def spell_score(value: float, name: str, decimals: int = 4) -> str:
    if metric_named(name).decimals is None:
        return spell_value(float(value), decimals + 1)
    return spell_value(float(value), 2) if 0 < abs(value) < 10**-decimals else f"{value:.{decimals}f}"


def spell_value(value: Value | None, digits: int = 3) -> str:
    if not isinstance(value, float):
        return value if isinstance(value, str) else json.dumps(value)
    return f"{rounded(value, digits):.15g}"


def rounded(value: float, digits: int) -> float:
    """To so many digits, but never into zeros before the point: a count must stay true."""
    return float(round(value)) if 10**digits <= abs(value) < 1e15 else float(f"{value:.{digits}g}")


def shortened(words: str, most: int = 32) -> str:
    """Without its middle, since long names often differ only at their ends."""
    return words if len(words) <= most else f"{words[: most // 2]}…{words[most // 2 - most + 1 :]}"


def spell_apart(values: Sequence[Value], digits: int) -> list[str]:
    """The values, with as many more digits as it takes to tell them apart."""
    while len(set(words := [spell_value(value, digits) for value in values])) < len(values) and digits < 12:
        digits += 1
    return words


def spell_params(params: Params, table: SettingTable = BUILT_IN_SETTINGS) -> list[str]:
    return [f"{table.label(name)} = {spell_value(value)}" for name, value in params.items()]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)
