"""Reports, prunes and resumes a Lightning `Trainer`."""

import importlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ans_tune.callbacks.base import TrainerCallback
from ans_tune.functions.channel import Verdict

if TYPE_CHECKING:
    from ans_tune.functions.trial import RunningTrial

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
# What Lightning sets `max_epochs` to where no limit is given.
_NO_LIMIT = 1000


class LightningCallback(TrainerCallback):
    """For `Trainer(callbacks=[ans_tune.LightningCallback(trial)])`, of `lightning` or `pytorch_lightning`.

    Each epoch reports what the module has logged. A pruned trial's function is ended, and a killed one goes on from
    the Trainer's own checkpoint. `export` writes the module's weights as `fit` left them.
    """

    def __init__(self, trial: "RunningTrial") -> None:
        super().__init__(trial)
        self._seen: dict[str, Any] = {}

    @classmethod
    def _library_bases(cls) -> tuple[type, ...]:
        """Each package accepts only callbacks of its own class."""
        names = [name for name in _PACKAGES if name in sys.modules] or _PACKAGES[:1]
        return tuple(importlib.import_module(name).Callback for name in names)

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if stage != "fit" or not self._call.saved_epoch or self._has_trained:
            return
        # `fit` has chosen its checkpoint before any callback is called. Ours is read as tensors and plain values.
        connector, path = trainer._checkpoint_connector, self._own_folder / "last.ckpt"
        _replace_once(connector, "resume_start", lambda start: start(path, weights_only=True))

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        """No hook lies between two epochs, after all that one logs and steps, and before the next draws its rows."""
        self._begin()
        loop, end_epoch = trainer.fit_loop, trainer.fit_loop.on_advance_end

        def on_advance_end() -> None:
            end_epoch()
            self._end_epoch(trainer)

        loop.on_advance_end = on_advance_end
        if self._call.saved_epoch:
            _replace_once(loop, "on_advance_start", lambda start: self._go_on(trainer, start))
        else:
            self._call.begin()
        if trainer.max_epochs != _NO_LIMIT:
            self._tell_if_cut_short(trainer.max_epochs)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        if self._is_training:
            del trainer.fit_loop.on_advance_end

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        if self._is_training:
            self._end()
            self._call.keep(model=pl_module)

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if self._has_trained:
            self._record(trainer.callback_metrics)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._end()

    def _end_epoch(self, trainer: Any) -> None:
        channel = self._call.channel
        is_last = trainer.should_stop or trainer.current_epoch == trainer.max_epochs
        is_last = (is_last and trainer.fit_loop._can_stop_early) or trainer.global_step == trainer.max_steps
        logged = self._newly_logged(trainer)
        is_scored = all(name in logged for name in channel.goals.objectives if name != "seconds")
        if (
            (is_last or channel.epoch + 1 == channel.job.epochs)
            and not is_scored
            and trainer.enable_validation
        ):
            # An earlier validation is not that of the final weights.
            trainer.validating = True
            trainer.fit_loop.epoch_loop.val_loop.run()
            trainer.training = True
            logged |= self._newly_logged(trainer)
        self._record(logged)
        is_restorable = not any(getattr(loader, "persistent_workers", False) for loader in _loaders(trainer))
        write = (lambda: self._write(trainer)) if is_restorable else None
        if self._call.end_epoch(write, last=is_last) is Verdict.LAST:
            trainer.should_stop = True

    def _newly_logged(self, trainer: Any) -> dict[str, Any]:
        """The Trainer keeps showing an old value where an epoch has no validation."""
        before, self._seen = self._seen, dict(trainer.callback_metrics)
        return {name: value for name, value in self._seen.items() if value is not before.get(name)}

    def _write(self, trainer: Any) -> dict[str, Any]:
        """Returns what the Trainer's checkpoint leaves out."""
        from ans_tune.functions import state, torch_state

        trainer.save_checkpoint(self._own_folder / "last.ckpt", weights_only=False)
        return {
            state.TORCH: torch_state.capture({"model": trainer.lightning_module}),
            "generators": [generator.get_state() for generator in _generators(trainer)],
        }

    def _go_on(self, trainer: Any, start_epoch: Callable[[], None]) -> None:
        from ans_tune.functions import state, torch_state

        saved = self._call.folder.saved
        torch_state.restore({"model": trainer.lightning_module}, saved[state.TORCH])
        for generator, own in zip(_generators(trainer), saved["generators"], strict=True):
            generator.set_state(own)
        self._seen = dict(trainer.callback_metrics)
        # While it counts as restarting, Lightning keeps the rows' order that it drew for the first epoch.
        trainer.fit_loop.on_iteration_done()
        self._call.resume()
        start_epoch()


def _replace_once(holder: Any, method: str, replacement: Callable[[Any], None]) -> None:
    """`replacement` is given the method itself."""

    def once(*_: Any, **__: Any) -> None:
        delattr(holder, method)
        replacement(getattr(holder, method))

    setattr(holder, method, once)


def _loaders(trainer: Any) -> list[Any]:
    loops = trainer.fit_loop, trainer.fit_loop.epoch_loop.val_loop
    return [loader for loop in loops for loader in getattr(loop._combined_loader, "flattened", ())]


def _generators(trainer: Any) -> list[Any]:
    holders = (one for loader in _loaders(trainer) for one in (loader, getattr(loader, "sampler", None)))
    return [generator for one in holders if (generator := getattr(one, "generator", None)) is not None]
