"""Finds the class of a method: built in, installed under the entry point, or named as `my_module:Name`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ans_tune.catalog.methods import BASELINES
from ans_tune.catalog.plugins import GROUP, installed
from ans_tune.catalog.setting import Setting
from ans_tune.errors import InputError, first_line
from ans_tune.methods import NETWORKS
from ans_tune.methods.base import Method
from ans_tune.usercode import importing

_ATTRIBUTES = ("stages", "widths", "head", "outputs", "regresses", "baselines", "log_noise", "training")
_given: dict[str, type[Method]] = {}


def find_method(name: str) -> type[Method]:
    """This imports a plugin, and raises InputError if it is missing or wrongly declared."""
    if name in BASELINES:
        return NETWORKS["none"]
    if found := _given.get(name) or NETWORKS.get(name):
        return found
    if ":" in name:
        with importing.on_path():
            return checked(importing.find(name, "method"), name)
    if name not in installed():
        raise InputError(
            f"No installed package offers the method {name!r:.60} under the entry point {GROUP}. Install it, on every "
            "node."
        )
    try:
        loaded = installed()[name].load()
    except Exception as error:
        raise InputError(f"Cannot import the installed method {name} ({first_line(error)}).") from None
    return checked(loaded, name)


@contextmanager
def standing_for(methods: Mapping[str, type[Method]]) -> Iterator[None]:
    """Meanwhile these names mean these classes, and nothing is imported for them."""
    before = dict(_given)
    _given.update(methods)
    try:
        yield
    finally:
        _given.clear()
        _given.update(before)


def checked(method: object, name: str) -> type[Method]:
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(f"The method {name} must be a subclass of ans_tune.Method.")
    declared = method.settings
    if not isinstance(declared, Mapping) or not all(isinstance(one, Setting) for one in declared.values()):
        raise InputError(
            f'The `settings` of {name} must map names to settings, as in {{"rate": ans_tune.Setting(0.1)}}.'
        )
    for key, setting in declared.items():
        taken = key in _ATTRIBUTES or (hasattr(method, str(key)) and key != "prediction_draws")
        if taken or not str(key).isidentifier():
            raise InputError(f"The setting {key!r} of {name} cannot become an attribute. Rename it.")
        if isinstance(setting.default, str) and not setting.words:
            raise InputError(f"The setting '{key}' of {name} is a word. List those it may be, in `words`.")
        try:
            setting.parse(setting.default)
        except ValueError as error:
            raise InputError(f"The default of the setting '{key}' of {name}: {error}") from None
    return method
