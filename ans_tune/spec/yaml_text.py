"""YAML text as plain values, with errors that point to the line."""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from ans_tune.errors import InputError, faults_in

MOST_BYTES = 100_000
_DEEPEST = 10
_LONGEST_NUMBER = 100
_TAG = "tag:yaml.org,2002:"
_KINDS = ("map", "seq", "str", "int", "float", "bool", "null", "merge", "timestamp")
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
# Beside its own errors, ruamel lets these out on oddities such as `!!bool x`, `%YAML 1.3` and "\UFFFFFFFF".
_STRAY_ERRORS = (ValueError, TypeError, LookupError, AssertionError, OverflowError)


class YamlText:
    """One YAML document. The values of `text_keys` stay as typed, so that `name: 1.10` is not 1.1."""

    def __init__(self, text: bytes, label: str, text_keys: Collection[str] = ()) -> None:
        self._text, self._label, self._text_keys = text, label, text_keys
        self._expanded_bytes = 0
        self.value: Any = None
        yaml = YAML(typ="safe", pure=True)
        with self._explaining_errors(), warnings.catch_warnings(action="ignore"):
            self._root = yaml.compose(text)
            if self._root is not None:
                self._tame(self._root, depth=0)
                self.value = yaml.constructor.construct_document(self._root)

    def line_of(self, keys: tuple[Any, ...]) -> int | None:
        """That of the deepest of these keys that stands in the text."""
        node, line = self._root, None
        for key in keys:
            entries = node.value if isinstance(node, MappingNode) else []
            found = next((entry for entry in entries if entry[0].value == key), None)
            if not found:
                break
            node, line = found[1], found[0].start_mark.line + 1
        return line

    def _tame(self, node: Node, depth: int) -> None:
        """Check the tree before values are built from it: a few lines of aliases can stand for gigabytes."""
        self._expanded_bytes += 1 + (len(node.value) if isinstance(node, ScalarNode) else 0)
        if depth > _DEEPEST:
            raise self._error(node, "these values are nested too deeply for a study.")
        if self._expanded_bytes > MOST_BYTES:
            raise self._error(node, f"with aliases written out, this is over {MOST_BYTES // 1000} kB.")
        kind = str(node.tag).removeprefix(_TAG)
        if kind not in _KINDS:
            raise self._error(node, f"a study takes no YAML tag such as {kind!r}. Remove it.")
        if isinstance(node, ScalarNode):
            # No key takes a date, and Python refuses to print a number of thousands of digits.
            if kind == "timestamp" or len(node.value) > _LONGEST_NUMBER:
                node.tag = _TAG + "str"
            return
        for child in node.value:
            if isinstance(node, MappingNode):
                self._tame_entry(child[0], child[1], depth + 1)
            else:
                self._tame(child, depth + 1)

    def _tame_entry(self, key: Node, value: Node, depth: int) -> None:
        if not isinstance(key, ScalarNode):
            raise self._error(key, "a key must be a word, not a list or a mapping.")
        self._tame(key, depth)
        self._tame(value, depth)
        if key.tag != _TAG + "merge":
            key.tag = _TAG + "str"
        if value.tag == _TAG + "null":
            if not value.value:
                raise self._error(key, f"the key {key.value!r} has no value. Give one, or remove the key.")
        elif key.value in self._text_keys and isinstance(value, ScalarNode):
            value.tag = _TAG + "str"

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            raise faults_in([(self._label, line, self._explain(error))]) from None
        except RecursionError:
            raise InputError(f"{self._label}: these values are nested too deeply for a study.") from None
        except (YAMLError, *_STRAY_ERRORS) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{self._label} is not YAML in UTF-8: {cause}.") from None

    def _explain(self, error: MarkedYAMLError) -> str:
        problem = error.problem or error.context or ""
        if twice := re.match(r'found duplicate key "(.*?)"', problem):
            return f"the key '{twice[1]}' is written twice. Remove one."
        if "'\\t'" in problem:
            return "YAML does not allow a tab here. Use spaces."
        if "another document" in problem:
            return "a second YAML document starts here. Keep one study in a file."
        explanation = f"this is not valid YAML: {problem}."
        if (position := self._text.find(_NO_BREAK_SPACE)) >= 0:
            line = self._text.count(b"\n", 0, position) + 1
            explanation += f" Line {line} holds a no-break space: type an ordinary one."
        return explanation

    def _error(self, node: Node, message: str) -> InputError:
        return faults_in([(self._label, node.start_mark.line + 1, message)])
