"""Chooses how each member of a job is trained, and steps back to a plainer path where one fails."""

import copy
import functools
import gc
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import torch

from ans_tune.catalog.backbones import BACKBONES, backbone_of
from ans_tune.catalog.methods import is_plugin
from ans_tune.catalog.settings import shape_of
from ans_tune.errors import first_line
from ans_tune.jobs import Job, JobTrial
from ans_tune.training.device import DeviceData
from ans_tune.training.failures import is_out_of_memory, is_usable
from ans_tune.training.fast import depth_step, examining, products, tape
from ans_tune.training.fast.plugin_rules import plain_path_notice
from ans_tune.training.fast.proof import DifferenceError, prove, refuse_work_on_the_host
from ans_tune.training.learner import Learner
from ans_tune.training.losses import training_losses

_Change = Callable[[Learner], None]

_WARM_UP_STEPS = 2
_STEPS_TO_REPAY_A_TAPE = 100
# Each shape is compiled once in a worker's life. torch's default of 8 would leave the later ones eager.
_MOST_COMPILED_SHAPES = 256


_PROVEN: WeakKeyDictionary[DeviceData, dict[Hashable, bool]] = WeakKeyDictionary()
"""For a worker's data, whether each fast path has held for each shape. One proof serves all later jobs."""


def build_learners(job: Job, data: DeviceData, notices: list[str]) -> list[Learner]:
    """Learners that cover the job's members, and their folds in order.

    `notices` is told of each fast path that could not be used.
    """
    proven = _PROVEN.setdefault(data, {})

    def works(what: str, learner: Learner, *, build: _Change, check: _Change | None = None) -> bool:
        settings = learner.members[0].settings
        key = (what, job.model, job.precision, job.compile, shape_of(settings), learner.stack.size > 1)
        if proven.get(key) is False:
            return False
        try:
            build(learner)
            if check and key not in proven:
                check(learner)
        except Exception as error:  # A compiler that fails raises whatever its subprocess did.
            # A pack that is too large is halved. A lone trial may still fit without the fast path's buffers.
            if (is_out_of_memory(error) and len(job.members) > 1) or not is_usable(data.device):
                raise
            # Not the error itself, whose traceback would keep the refused path's buffers alive.
            cause = str(error) if isinstance(error, DifferenceError) else first_line(error)
            notices.append(
                f"The {settings['method']} {job.model} cannot be {what}, so it runs slower ({cause})."
            )
            proven[key] = False
        else:
            proven[key] = True
        return proven[key]

    if data.device.type == "cuda":
        gc.collect()  # An earlier job's graph must not be destroyed in the middle of a capture.
    learners: list[Learner] = []
    for members in _stackable(job):
        if notice := plain_path_notice(members, data.shape, data.classes):
            notices += [notice] * (notice not in notices)
            learners += map(_plain, _unstacked(members, job, data))
            continue
        stacks = job.stack and len(members) * data.fold_count > 1
        if stacks and works("stacked", learner := Learner(members, job, data), build=_rehearse):
            learners.append(learner)
        else:
            learners += _unstacked(members, job, data)
    for learner in (one for one in learners if not one.breaks_rules):
        compiles = job.compile and learner.stack.size == 1
        if compiles and not works("compiled", learner, build=_compile, check=_prove_compiled):
            learner.losses = training_losses
        if learner.stream is not None:
            learner.draws_random_numbers = job.model not in BACKBONES and _draws_random_numbers(learner)
            is_ours = job.model in BACKBONES and not is_plugin(learner.members[0].settings["method"])
            check = _prove_graph if is_ours else _prove_users_graph
            if job.replay and not works("captured as a CUDA graph", learner, build=_capture, check=check):
                learner.replay = None
                # A graph's end frees the cuBLAS workspace of its stream, and torch has only 32 streams to share out.
                # So a refused one stays until the job ends, unless there is no other.
                learner.graph = learner.graph if len(learners) > 1 else None
        elif job.replay and backbone_of(job.model).stacks and not job.compile:
            examining.choose(learner, data)
            if _repays_a_tape(learner):
                is_held = works("replayed", learner, build=_record, check=_prove_on_a_core)
            else:
                is_held = works("run without autograd", learner, build=_work_by_hand, check=_prove_on_a_core)
            if not is_held:
                learner.replay_gradients = None
    return learners


def forget_refusals(data: DeviceData) -> None:
    """After a job's error, which may be what failed a fast path, and which took the notice of that with it."""
    _PROVEN[data] = {key: True for key, held in _PROVEN.get(data, {}).items() if held}


def _unstacked(members: list[JobTrial], job: Job, data: DeviceData) -> list[Learner]:
    return [Learner([member], job, data, [fold]) for member in members for fold in range(data.fold_count)]


def _plain(learner: Learner) -> Learner:
    learner.breaks_rules = learner.draws_random_numbers = True
    return learner


def _repays_a_tape(learner: Learner) -> bool:
    """A tape rounds large products differently. They always get one, so that a job's length changes no result."""
    rows = learner.batch_size * getattr(learner.stack.network, "draws", 1)
    is_large = products.is_large(learner.stack.largest_parameter * rows, learner.arithmetic.dtype)
    return is_large or learner.steps_to_come >= _STEPS_TO_REPAY_A_TAPE


def _draws_random_numbers(learner: Learner) -> bool:
    def step() -> None:
        states.append(torch.cuda.get_rng_state())
        learner.step()
        states.append(torch.cuda.get_rng_state())

    states: list[torch.Tensor] = []
    with learner.rehearsal() as rehearse:
        rehearse(step)
    return not torch.equal(*states)


def _prove_graph(learner: Learner) -> None:
    if learner.replay:
        prove(learner, learner.replay, learner.step)


def _prove_users_graph(learner: Learner) -> None:
    refuse_work_on_the_host(learner)
    _prove_graph(learner)


def _prove_on_a_core(learner: Learner) -> None:
    plain = _step_with(learner, replay_gradients=None)

    def from_nudged_weights() -> None:
        """Shows what rounding alone can do, as to a posterior that starts where the KL has no slope."""
        for optimiser in learner.stack.optimisers:
            optimiser.values.mul_(1 + 4 * torch.finfo(optimiser.values.dtype).eps)
        plain()

    if learner.replay_gradients:
        prove(learner, learner.step, plain, from_nudged_weights, with_penalty=not depth_step.suits(learner))


def _prove_compiled(learner: Learner) -> None:
    # Fused kernels keep in float32 much that plain ones round to bfloat16.
    unrounded = replace(learner.arithmetic, bfloat16=False)
    plain = functools.partial(_step_with, learner, losses=training_losses)
    prove(learner, learner.step, plain(), plain(arithmetic=unrounded))


def _step_with(learner: Learner, **changes: Any) -> Callable[[], None]:
    """The step of a learner that differs by `changes`, and shares this one's tensors."""
    twin = copy.copy(learner)
    vars(twin).update(changes)
    return twin.step


def _stackable(job: Job) -> list[list[JobTrial]]:
    groups: dict[Any, list[JobTrial]] = defaultdict(list)
    for member in job.members:
        groups[(shape_of(member.settings), member.epochs_done) if job.stack else member.number].append(member)
    return list(groups.values())


def _rehearse(learner: Learner) -> None:
    with learner.rehearsal() as rehearse:
        rehearse()


def _work_by_hand(learner: Learner) -> None:
    if depth_step.suits(learner):
        learner.replay_gradients = depth_step.gradient_finder(learner)


def _record(learner: Learner) -> None:
    def record() -> None:
        learner.replay_gradients = tape.record(learner.replay_gradients or learner.find_gradients)

    _work_by_hand(learner)
    # A method that looks up how many layers a step needs saves more by that than a tape would.
    with learner.rehearsal() as rehearse, suppress(tape.UnrecordableError):
        rehearse(record)


def _compile(learner: Learner) -> None:
    learner.losses = torch.compile(training_losses, dynamic=False)
    with torch._dynamo.config.patch(recompile_limit=_MOST_COMPILED_SHAPES):
        _rehearse(learner)


def _capture(learner: Learner) -> None:
    """Have the learner replay its step as one graph, instead of launching each kernel."""
    learner.graph = graph = torch.cuda.CUDAGraph()
    stream = learner.stream
    torch.cuda.synchronize()
    # cuBLAS keeps a workspace for each stream, so a graph is captured on the stream that will replay it.
    with torch.cuda.stream(stream), learner.rehearsal() as rehearse:
        for _ in range(_WARM_UP_STEPS):
            rehearse()
        rehearse(_refusing_reads()(learner.step))
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            learner.step()
    torch.cuda.synchronize()
    learner.replay = graph.replay


@contextmanager
def _refusing_reads() -> Iterator[None]:
    """Raise at a read from the device. In a capture it would fail too, but leave the allocator unusable."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
