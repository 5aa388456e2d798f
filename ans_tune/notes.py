"""Words an error or a notice for a reader who has no command line.

A message is written once, for the command line, and names a remedy in one of three forms: `--option`, with any
value; a command in backticks; or, in backticks, a key of a study file. A page has a `Vocabulary` of what it offers in
their place.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_FLAG = r"(?<![\w-])(?:--[a-z][a-z-]*|-o\b)"
# Values in quotes, another program's error and the indented lines of a list are the user's, and stay as they are.
_USERS_WORDS = (
    r"(?<!\w)'[^'\n]*'(?!\w)|(?:(?:\w(?:Error|Exception)|\d\sfailed):|\n\s+\d+\s×)\s(?s:.*)|\n[ \t].*"
)
_VALUE = r"(?:none|empty|regression|classification|[A-Z]{2,}|\d[\d.]*\w?(?<!\.)|[\w.]+=\S*\w)(?!\w)"
_PIECE = re.compile(
    rf"""
    (?P<users>{_USERS_WORDS})
    | (?P<flag>{_FLAG}) (?:\ (?P<value>{_VALUE} | (?:'[^']*'|\S+)(?=\ \(`data\.)))? (?:\ \(`data\.[^`]*`\))?
    | `(?P<code>[^`\n]*)`
    | (?P<sentence>(?<=[.?])\ +|\n)
    | (?P<clause>,\ or\ |;\ )
    """,
    re.VERBOSE,
)
_COMMAND = re.compile(rf"(?:ans-tune\b ?|(?=(?:[a-z-]+ )?{_FLAG}))(?P<verb>[a-z][a-z-]*)?")


@dataclass(frozen=True)
class Vocabulary:
    """The words for what stands in the place of an option, such as `--task`, or a command, such as `resume --time`.

    Any value fills the `{}` of an option's words, after a colon.
    """

    options: Mapping[str, str] = field(default_factory=dict)
    commands: Mapping[str, str] = field(default_factory=dict)


@dataclass
class _Clause:
    joint: str
    words: str = ""
    is_offered: bool = True


def worded(message: str, vocabulary: Vocabulary) -> str:
    """Advice that the vocabulary has no words for is left out. The cause, which begins a line, always stays."""
    text = ""
    for sentence in _sentences(message, vocabulary):
        first, last = sentence[0], sentence[-1]
        is_cause = first.joint in ("", "\n")
        if not (kept := [one for one in sentence if one.is_offered or (is_cause and one is first)]):
            continue
        words = kept[0].words + "".join(one.joint + one.words for one in kept[1:])
        words = words if kept[0] is first else words[:1].upper() + words[1:]
        text += first.joint + words + "." * (kept[-1] is not last)
    return text


def _sentences(message: str, vocabulary: Vocabulary) -> list[list[_Clause]]:
    sentences, end = [[_Clause("")]], 0
    for piece in _PIECE.finditer(message):
        clause = sentences[-1][-1]
        clause.words, end = clause.words + message[end : piece.start()], piece.end()
        if piece["sentence"]:
            sentences.append([_Clause(piece[0])])
        elif piece["clause"]:
            sentences[-1].append(_Clause(piece[0]))
        else:
            words, is_offered = (piece[0], True) if piece["users"] else _remedy(piece, vocabulary)
            clause.words, clause.is_offered = clause.words + words, clause.is_offered and is_offered
    sentences[-1][-1].words += message[end:]
    return sentences


def _remedy(piece: re.Match[str], vocabulary: Vocabulary) -> tuple[str, bool]:
    """Its words, and whether the page offers it."""
    flag, value, code = piece["flag"], piece["value"] or "", piece["code"]
    if code is not None:
        if not (command := _COMMAND.match(code)):
            # With a flag, it is another program's command.
            return vocabulary.commands.get(code, f"“{code}”"), not re.search(_FLAG, code)
        flags, verb = re.findall(_FLAG, code), command["verb"]
        if verb or not flags:
            words = vocabulary.commands.get(" ".join([verb or "", *flags]))
            return words or f"“{verb or code}”", bool(words)
        flag, _, value = code.partition(" ")
    if words := vocabulary.options.get(f"{flag} {value}") or vocabulary.options.get(flag):
        return words.replace("{}", f": {value}" if value and not value.isupper() else ""), True
    return f"“{flag.lstrip('-')}” {value}".rstrip(), False
