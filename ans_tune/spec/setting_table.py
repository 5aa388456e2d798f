"""What a space asks about the names in it, and the answers for the built-in loop."""

from collections.abc import Collection
from typing import Protocol

from ans_tune.catalog.setting import Setting
from ans_tune.catalog.settings import SETTINGS, applies
from ans_tune.errors import suggest
from ans_tune.jobs import Params


class SettingTable(Protocol):
    @property
    def conditions(self) -> tuple[str, ...]:
        """The settings that decide whether others apply, each after those that decide about it."""

    def names(self) -> Collection[str]:
        """In the order in which they are drawn, after the conditions."""

    def setting(self, name: str) -> Setting:
        """Raises ValueError, with a message for the user, if there is no such setting."""

    def applies(self, name: str, chosen: Params) -> bool:
        """Whether a trial uses the setting. `chosen` holds at least those of its conditions that it uses."""

    def label(self, name: str) -> str:
        """The name as a reader sees it."""


class BuiltInSettings:
    conditions = ("method", "optimizer")

    def names(self) -> Collection[str]:
        return SETTINGS

    def setting(self, name: str) -> Setting:
        if name not in SETTINGS:
            qualified = [known for known in SETTINGS if name in known.split(".")]
            hint = f"Write {' or '.join(qualified)}." if qualified else suggest(name, SETTINGS)
            raise ValueError(f"there is no such setting. {hint}")
        return SETTINGS[name]

    def applies(self, name: str, chosen: Params) -> bool:
        return applies(name, chosen.get("method", ""), chosen.get("optimizer", ""))

    def label(self, name: str) -> str:
        return (name in SETTINGS and SETTINGS[name].label) or name.replace("_", " ").replace(".", " ")


BUILT_IN_SETTINGS = BuiltInSettings()
