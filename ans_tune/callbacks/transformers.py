"""Reports, prunes and resumes a Transformers `Trainer`."""

import functools
import inspect
import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ans_tune.callbacks.base import TrainerCallback
from ans_tune.functions.channel import Verdict

if TYPE_CHECKING:
    from ans_tune.functions.trial import RunningTrial


class TransformersCallback(TrainerCallback):
    """For `Trainer(…, callbacks=[ans_tune.TransformersCallback(trial)])`.

    Each epoch reports what the Trainer has logged, such as `eval_loss`. With `eval_strategy="steps"`, the study's
    epochs are equal parts of the training. A pruned trial's function is ended, and a killed one goes on from the
    Trainer's own checkpoint. `export` writes the model's weights as `train` left them.
    """

    def __init__(self, trial: "RunningTrial") -> None:
        super().__init__(trial)
        self._trainer: Any = None
        self._can_resume = self._is_due = False

    @classmethod
    def _library_bases(cls) -> tuple[type, ...]:
        import transformers

        return (transformers.TrainerCallback,)

    def on_init_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """A callback that is added later is first called too late to name a checkpoint."""
        trainer, self._can_resume = _calling_trainer(), True
        trainer.train = functools.partial(self._train, trainer.train, args)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._begin()
        self._trainer = trainer = _calling_trainer()
        # No hook follows the logging, the evaluation and the saving of a step.
        trainer._maybe_log_save_evaluate = functools.partial(
            self._after_step, trainer._maybe_log_save_evaluate
        )
        if args.load_best_model_at_end:  # In a shared `output_dir`, the best would be another trial's.
            trainer._get_output_dir = lambda trial: str(self._own_folder / "all")
        if self._call.saved_epoch:
            unlogged, trainer._total_loss_scalar, trainer._globalstep_last_logged = self._call.folder.saved[
                "losses"
            ]
            trainer._tr_loss += unlogged
            trainer._initial_global_step = 0  # `train_loss` is then the mean of the whole training.
            if args.load_best_model_at_end and (best := state.best_global_step):
                state.best_model_checkpoint = str(self._own_folder / "all" / f"checkpoint-{best}")
            self._call.resume()
        else:
            self._call.begin()
        if args.eval_strategy != "steps":
            self._tell_if_cut_short(state.num_train_epochs)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if self._has_trained:
            self._record(logs)

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_due |= self._is_training and args.eval_strategy == "steps"

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_due |= args.eval_strategy != "steps"

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._call.channel.verdict is Verdict.GO_ON:
            self._call.end_epoch(last=True)
        if args.load_best_model_at_end:  # The weights are those of that step again.
            for logs in state.log_history:
                if logs.get("step") == state.best_global_step:
                    self._record({name: value for name, value in logs.items() if name.startswith("eval_")})
        self._end()
        self._call.keep(model=self._trainer.model)

    def _train(self, train: Callable[..., Any], args: Any, *given: Any, **keywords: Any) -> Any:
        if self._call.saved_epoch and not self._has_trained:
            (checkpoint,) = (self._own_folder / "last").iterdir()
            given, keywords = given[1:], keywords | {"resume_from_checkpoint": str(checkpoint)}
            args.restore_callback_states_from_checkpoint = True
        try:
            return train(*given, **keywords)
        finally:
            self._end()

    def _after_step(self, log_save_evaluate: Callable[..., None], *given: Any, **keywords: Any) -> None:
        log_save_evaluate(*given, **keywords)
        is_due, self._is_due = self._is_due, False
        trainer, channel = self._trainer, self._call.channel
        if not is_due or channel.verdict is Verdict.LAST:
            return
        epoch, is_last = channel.epoch + 1, trainer.control.should_training_stop
        if trainer.args.eval_strategy == "steps":
            reached = trainer.state.global_step * channel.job.epochs // trainer.state.max_steps
            if reached < epoch and not is_last:
                return
            epoch = max(epoch, reached)
        is_restorable = self._can_resume and not trainer.args.dataloader_persistent_workers
        write = self._write if is_restorable and not trainer.args.save_only_model else None
        if self._call.end_epoch(write, epoch=epoch, last=is_last) is Verdict.LAST:
            trainer.control.should_training_stop = True

    def _write(self) -> dict[str, Any]:
        """In our folder, so that the user's checkpoints and their rotation stay as they would be without us."""
        trainer, folder = self._trainer, self._own_folder / "last"
        if not self._call.channel.rank:
            shutil.rmtree(folder, ignore_errors=True)
        trainer.accelerator.wait_for_everyone()
        before = trainer._get_output_dir, trainer.state.best_model_checkpoint, trainer.args.push_to_hub
        trainer._get_output_dir, trainer.args.push_to_hub = lambda trial: str(folder), False
        try:
            trainer._save_checkpoint(trainer.model_wrapped, None)
        finally:
            trainer._get_output_dir, trainer.state.best_model_checkpoint, trainer.args.push_to_hub = before
        trainer.accelerator.wait_for_everyone()
        return {
            "losses": [float(trainer._tr_loss), trainer._total_loss_scalar, trainer._globalstep_last_logged]
        }


def _calling_trainer() -> Any:
    """Callbacks are handed the Trainer's parts, and not the Trainer."""
    import transformers

    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), transformers.Trainer):
        frame = frame.f_back
    assert frame
    return frame.f_locals["self"]
