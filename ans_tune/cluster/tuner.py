"""Runs a dispatcher's jobs through Ray Tune. Tune keeps no state that matters: a resume starts a new one."""

import contextlib
import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import ray
from ray import tune
from ray.air._internal import usage
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.execution import class_cache
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from ans_tune.cluster.capacity import Capacity
from ans_tune.cluster.exit_note import cause_of_death
from ans_tune.cluster.ray_internals import replaced
from ans_tune.cluster.resources import Resources
from ans_tune.cluster.scratch import Scratch, scratch_folder
from ans_tune.cluster.trainable import Parcel, Worker
from ans_tune.cluster.worker_variables import TUNE_SETTINGS, variables_to_send
from ans_tune.environment import with_variables
from ans_tune.jobs import Job, JobUpdate, Work

_MOST_WORKERS = 4096
_WORKER_START_SECONDS = 120


class Dispatcher(Protocol):
    """The source of jobs. Any method may raise, which ends the run with that error."""

    @property
    def done(self) -> bool: ...

    def next_job(self) -> tuple[int, Job] | None:
        """A job for a free worker, with the ticket by which the other methods name it."""

    def started(self, ticket: int) -> None: ...

    def report(self, ticket: int, report: JobUpdate) -> bool:
        """Returns whether the job should go on."""

    def is_pruned(self, number: int) -> bool:
        """The answer for a trial whose report has just asked."""

    def lost(self, ticket: int, why: BaseException | str) -> None: ...

    def tick(self) -> list[int]:
        """Called several times a second. Returns the tickets of the jobs whose workers must be killed."""


class _Exit(BaseException):
    """Leaves Tune's loop at once. Its own ending would write and read back a record of every job."""

    def __init__(self, error: BaseException | None = None) -> None:
        self.error = error


def run_jobs(dispatcher: Dispatcher, work: Work, capacity: Capacity, *, tidy_up: bool) -> None:
    """`tidy_up` ends the workers. Without it they are left to `ray.shutdown`, which is quicker."""
    variables = variables_to_send()
    with (
        with_variables(TUNE_SETTINGS),
        replaced(class_cache, "DEFAULT_ENV_VARS", variables and variables | capacity.worker.variables),
        # For its usage statistics, Tune would import MLflow and wandb, which takes seconds.
        replaced(usage, "tag_callbacks", lambda _: None),
        # Tune sends AWS keys in the runtime environment, which Ray records. A private Ray's workers have them already.
        contextlib.nullcontext() if variables else replaced(class_cache, "ENV_VARS_TO_PROPAGATE", set()),
        scratch_folder() as scratch,
    ):
        link = _Link(dispatcher, ray.put(work), capacity.worker, scratch)
        scheduler = _Scheduler(link)
        try:
            tune.run(
                Worker,
                name="ans-tune",
                search_alg=_Searcher(link),
                scheduler=scheduler,
                callbacks=[_Callback(link)],
                resources_per_trial=tune.PlacementGroupFactory([capacity.worker.bundle]),
                num_samples=-1,
                max_concurrent_trials=_MOST_WORKERS,
                reuse_actors=True,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                storage_path=str(scratch.path),
                trial_dirname_creator=lambda trial: trial.trial_id,
                verbose=0,
            )
        except _Exit as ending:
            if ending.error:
                raise ending.error from None
        except Exception:
            scratch.check_room()
            raise
        finally:
            if tidy_up and scheduler.controller:
                scheduler.controller.cleanup()


class _Link:
    """What the searcher, the scheduler and the callback share. Tune pickles them; this part comes out empty."""

    def __init__(self, dispatcher: Dispatcher, data: Any, resources: Resources, scratch: Scratch) -> None:
        self.dispatcher, self.data, self.resources, self.scratch = dispatcher, data, resources, scratch
        self.tickets: dict[str, int] = {}
        self.trials: dict[int, Trial] = {}
        self.killed: set[int] = set()

    def __getstate__(self) -> None:
        return None

    @contextlib.contextmanager
    def calling(self) -> Iterator[Dispatcher]:
        """Tune would wrap the dispatcher's errors in its own, or blame them on a trial."""
        try:
            yield self.dispatcher
        except Exception as error:
            raise _Exit(error) from None

    def tick(self) -> None:
        with self.calling() as dispatcher:
            hung = dispatcher.tick()
        if dispatcher.done:
            raise _Exit
        for ticket in set(hung) - self.killed:
            self.killed.add(ticket)
            if worker := self.trials[ticket].temporary_state.ray_actor:
                ray.kill(worker)

    def close(self, trial: Trial) -> None:
        ticket = self.tickets.pop(trial.trial_id)
        self.killed.discard(ticket)
        # Tune remembers every trial. This frees the job's checkpoints from the object store.
        self.trials.pop(ticket).config["job"].content = None


class _Searcher(Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        link = self._link
        with link.calling() as dispatcher:
            # With nothing live, Tune would sleep for a second at a time, deaf to signals.
            while not (assignment := dispatcher.next_job()):
                if link.tickets:
                    return None
                link.tick()
                time.sleep(0.05)
        link.tickets[trial_id], job = assignment
        return {"job": Parcel(ray.put(job)), "data": Parcel(link.data), "resources": link.resources}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler takes the results, since a searcher never sees a trial's last one."""

    def set_search_properties(self, metric: Any, mode: Any, config: Any, **spec: Any) -> bool:
        return True

    def save(self, checkpoint_path: str) -> None:
        """There is nothing to save: the store is the only truth."""
        Path(checkpoint_path).touch()


class _Scheduler(FIFOScheduler):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link
        self._since: dict[Trial, float] = {}
        self.controller: Any = None

    def __getstate__(self) -> None:
        return None

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self.controller = getattr(tune_controller, "_tune_controller", tune_controller)
        self._link.trials[self._link.tickets[trial.trial_id]] = trial

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """The job that gets the next free worker. The inherited method would scan every job there ever was.

        A job gives up the worker that is starting for it when it is handed another. If the oldest always went
        first, short jobs would thus keep a second worker from ever coming up.
        """
        pending = [trial for trial in self._link.trials.values() if trial.status == Trial.PENDING]
        self._since = {trial: self._since.get(trial, time.monotonic()) for trial in pending}
        overdue = [
            trial for trial in pending if time.monotonic() - self._since[trial] > _WORKER_START_SECONDS
        ]
        return next(iter(overdue or reversed(pending)), None)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        ticket = self._link.tickets[trial.trial_id]
        if ticket in self._link.killed:
            return self.CONTINUE  # The worker's death is on its way, and must not hit another job.
        report = result["report"].take()
        with self._link.calling() as dispatcher:
            if report.diverged or report.error:
                self._link.scratch.check_room()
            if dispatcher.report(ticket, report):
                if report.asks is not None:  # A worker takes calls in order, so this precedes its next step.
                    worker: Any = trial.temporary_state.ray_actor
                    worker.answer.remote(dispatcher.is_pruned(report.asks))
                return self.CONTINUE
        self._link.close(trial)
        return self.CONTINUE if report.retires else self.STOP  # A retired worker's next step ends it.

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        if (ticket := self._link.tickets.get(trial.trial_id)) is not None:
            with self._link.calling() as dispatcher:
                self._link.scratch.check_room()
                dispatcher.lost(ticket, "it hung" if ticket in self._link.killed else _cause(trial))
            self._link.close(trial)


class _Callback(tune.Callback):
    def __init__(self, link: _Link) -> None:
        self._link = link

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        with self._link.calling() as dispatcher:
            dispatcher.started(self._link.tickets[trial.trial_id])

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._link.tick()


def _cause(trial: Trial) -> BaseException | str:
    # `get_pickled_error` looks in Tune's storage, which this file reaches only when Tune saves its state.
    if not (file := trial.pickled_error_file):
        return "its worker died"
    error = pickle.loads(Path(file).read_bytes())  # This process has just written it.
    if isinstance(error, RayTaskError):
        error = error.cause
    return cause_of_death(error) if isinstance(error, RayActorError) else error
