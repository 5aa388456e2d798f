"""The user's network and methods that an exported model needs.

They come from the caller alone: a file that could name the code to run would be no safer than a pickle.
"""

from collections.abc import Sequence
from pathlib import Path

from ans_tune.catalog.backbones import is_own
from ans_tune.catalog.methods import method_label
from ans_tune.errors import InputError
from ans_tune.inference.description import Description
from ans_tune.methods.base import Method
from ans_tune.methods.plugins import checked, find_method
from ans_tune.models.user import Builder
from ans_tune.usercode import importing

NamedCode = str | Builder | Sequence[str | Builder] | None
"""Functions and classes, or their `my_module:name`. One string may hold several, with commas between."""


def trusted_code(
    description: Description, named: NamedCode
) -> tuple[str | Builder | None, dict[str, type[Method]]]:
    """The network's builder, and the class of each method. A class may have moved, but keeps its name."""
    given = _listed(named)
    if description.own_code and any(isinstance(one, str) for one in given):
        importing.use_folder(str(Path.cwd()))
    methods, others = {}, list(given)
    for method in (name for name in description.own_code if name != description.model):
        alike = [one for one in given if _last_name(one) == method_label(method)]
        if not alike:
            raise _unnamed(f"uses your own method, {method!r:.200}", description)
        methods[method] = find_method(alike[0]) if isinstance(alike[0], str) else checked(alike[0], method)
        others = [one for one in others if one not in alike]
    if not is_own(description.model):
        return None, methods
    if not others:
        raise _unnamed(f"is built by your own function, {description.model!r:.200}", description)
    return description.model if description.model in others else others[0], methods


def _listed(named: NamedCode) -> list[str | Builder]:
    if isinstance(named, str):
        return [one.strip() for one in named.split(",")]
    return [named] if callable(named) else list(named or ())


def _last_name(code: str | Builder) -> str:
    return method_label(code) if isinstance(code, str) else getattr(code, "__name__", "")


def _unnamed(need: str, description: Description) -> InputError:
    all_of_it = f" Name all of it: {','.join(description.own_code)!r:.400}." * (len(description.own_code) > 1)
    return InputError(
        f"The model {need}. If you trust that, name it with --model, or with `model=` in Python.{all_of_it}"
    )
