"""What the callbacks share: a class made from the library's own, and the rule for what is logged after training."""

import functools
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from ans_tune.functions.trial import RunningTrial


class TrainerCallback:
    """Its library is imported when a callback is made, so that these names can be listed without it."""

    def __new__(cls, *_: Any, **__: Any) -> Self:
        own: Any = cls
        return object.__new__(_with_bases(own, cls._library_bases()))

    def __init__(self, trial: "RunningTrial") -> None:
        if not hasattr(trial, "_call"):
            raise TypeError(f"{type(self).__name__} takes the trial that a study's function is called with")
        self._call = trial._call
        self._call.drive()
        self._is_training = self._has_trained = False

    @classmethod
    def _library_bases(cls) -> tuple[type, ...]:
        raise NotImplementedError

    @property
    def _own_folder(self) -> Path:
        """It holds the Trainer's checkpoint, and travels with the trial's."""
        return self._call.folder.path / ".ans-tune-trainer"

    def _begin(self) -> None:
        if self._has_trained:
            raise self._call.channel.fail(
                f"{type(self).__name__} was given to a second training. A trial has one curve, so give it to the last"
            )
        self._is_training = self._has_trained = True

    def _end(self) -> None:
        self._is_training = False
        if not self._call.channel.rank:
            shutil.rmtree(self._own_folder, ignore_errors=True)

    def _record(self, logged: Mapping[str, Any]) -> None:
        """After training only new names count. A second evaluation may be of test rows, or of other weights."""
        names = logged if self._is_training else self._call.channel.missing(logged)
        self._call.record({name: logged[name] for name in names if _is_number(logged[name])})

    def _tell_if_cut_short(self, planned: float) -> None:
        if planned > (epochs := self._call.channel.job.epochs):
            self._call.channel.tell(
                f"The Trainer plans {planned:g} epochs, and is stopped after the study's {epochs}. Set `epochs` to "
                "its number to train them all."
            )


@functools.cache
def _with_bases(own: type, bases: tuple[type, ...]) -> Any:
    return own if issubclass(own, bases) else type(own.__name__, (own, *bases), {})


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or getattr(value, "shape", None) in ((), (1,))
