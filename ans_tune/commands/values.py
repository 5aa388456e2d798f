"""Finds named numbers in one line of a command's output."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping

_NUMBER = r"""
    (?P<number> [-+]? (?>
        [1-9]\d{0,2} (?:,\d{3})+ (?!\d) (?:\.\d+)?
        | (?:\d+(?:\.\d+|\.(?=e[-+]?\d))? | \.\d+) (?:[eE][-+]?\d+)?
        | (?i:nan|inf(?:inity)?)\b
    ))
"""
# What follows a number may show it to be part of a time, a fraction, a version or a file's name.
_VALUE = rf"""["']? [ \t]* [=:] [ \t]* (?:[\w.]+\(\[?)? ["']? {_NUMBER} (?![,:/]\d|\.\w)"""
_START = r"(?<![\w./@-]) (?<!(?i:best)[ ])"
_ANY_PAIR = re.compile(rf"{_START} (?P<name>[^\W\d][\w./@-]{{0,99}}+) {_VALUE}", re.VERBOSE)
_FIRST_NUMBER = re.compile(_NUMBER, re.VERBOSE)
_EPOCH = re.compile(
    rf"""{_START} (?<!per[ ]) (?<!(?:at|in)[ ]) (?<!@[ ]) (?<!from[ ]) (?i:epoch) ["']? [ ]* [=:]? [ ]* [\["']? [ ]*
    (?P<number>(?>\d+(?:\.\d+)?)) (?!\w)""",
    re.VERBOSE,
)


class ValueFinder:
    """A line counts if it holds one of the `wanted` names, or of those that have `patterns`."""

    def __init__(self, wanted: Iterable[str], patterns: Mapping[str, str]) -> None:
        self._patterns = {name: re.compile(pattern) for name, pattern in patterns.items()}
        self._epoch = self._patterns.pop("epoch", _EPOCH)
        self._named = {
            name: re.compile(f"{_START} {re.escape(name)} {_VALUE}", re.VERBOSE)
            for name in wanted
            if name not in patterns
        }
        self._may_count = re.compile("|".join(map(re.escape, [*self._named, '{"']))).search
        self.wanted = frozenset([*self._named, *self._patterns])
        self.ambiguous: set[str] = set()
        """The wanted names that have had different values in one line."""

    def values(self, line: str) -> dict[str, float]:
        """All the named numbers of a line that counts."""
        if not (self._patterns or self._may_count(line)):  # Most lines, of which there may be millions.
            return {}
        in_json = _json_values(line)
        found = {name: in_json[name] for name in self._named if name in in_json}
        named = {name: one for name, one in self._named.items() if name in line and name not in found}
        for name, pattern in (named | self._patterns).items():
            if numbers := list(_numbers(pattern, line)):
                found[name] = numbers[-1]
                if len(set(map(repr, numbers))) > 1:
                    self.ambiguous.add(name)
        if not found:
            return {}
        others = in_json or any_values(line)
        return found | {
            name: value
            for name, value in others.items()
            if name not in self.wanted and name.lower() != "epoch"
        }

    def epoch(self, line: str) -> float | None:
        if self._epoch is _EPOCH and "epoch" not in line.lower():
            return None
        return next(_numbers(self._epoch, line), None)


def any_values(line: str) -> dict[str, float]:
    return {pair["name"]: float(pair["number"].replace(",", "")) for pair in _ANY_PAIR.finditer(line)}


def _numbers(pattern: re.Pattern[str], line: str) -> Iterator[float]:
    for match in pattern.finditer(line):
        if number := _FIRST_NUMBER.search(match[1] or ""):
            yield float(number[0].replace(",", ""))


def _json_values(line: str) -> dict[str, float]:
    if (start := line.find('{"')) >= 0:
        with contextlib.suppress(ValueError, RecursionError):
            return dict(_flattened(json.JSONDecoder(parse_int=float).raw_decode(line, start)[0], ""))
    return {}


def _flattened(mapping: dict[str, object], prefix: str) -> Iterator[tuple[str, float]]:
    for key, value in mapping.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, float) and key.isprintable() and 0 < len(prefix + key) <= 100:
            yield prefix + key, value
