"""From what `auto` was asked for to its study: the data read and split, and the plan filled in."""

import math
from dataclasses import replace
from typing import Any

from ans_tune.automl.encoder_choice import first_choice, noting_the_limit, with_data
from ans_tune.automl.image_plan import ImagePlan, held_out_shares
from ans_tune.automl.plan import AutoPlan
from ans_tune.automl.table_plan import TablePlan, held_out
from ans_tune.encoders.encoder import Encoder
from ans_tune.errors import InputError, TooFewForFoldsError
from ans_tune.sources.loading import roles_of
from ans_tune.sources.positive_class import with_positive
from ans_tune.sources.reading import read_source
from ans_tune.sources.source import Source
from ans_tune.spec import reader
from ans_tune.spec.sections import COLUMN_KEYS
from ans_tune.spec.study import StudySpec
from ans_tune.store.reading import StoredStudy
from ans_tune.workloads.built_in import StudyInputs, inputs_of, load_inputs, split_for

_HOW_TO_READ = ("target", "image_size", "split")
_SHARE_FOR_NGRAMS, _FEWEST_ROWS_OF_TEXT = 0.15, 1000


def plan_for(spec: StudySpec) -> AutoPlan:
    """A stored study that fine-tunes, or that has a table without folds, goes on as one of images does."""
    return TablePlan() if spec.model == "tabular" else ImagePlan()


def read_data(
    asked: StudySpec, entry: StoredStudy | None, seconds: float
) -> tuple[StudyInputs, Source | None]:
    """The data, split as the stored study does or as a new one will, whose workers have about `seconds`.

    A new one may yet split its source again.
    """
    if asked.data.tasks:
        raise InputError("`auto` makes one model of all rows. For `data.tasks`, write a study and use `run`.")
    if entry:
        return _read_again(asked, entry), None
    source, encoder = _source_and_encoder(asked, seconds)
    name = asked.data.encoder or (encoder and encoder.source)
    spec = with_data(asked, target=source.origin.target, encoder=name)
    inputs = source.splits["train"].inputs
    if not source.table and not encoder and inputs.ndim > 2:
        spec = with_data(spec, **held_out_shares(source.rows))
        return inputs_of(spec, split_for(spec, source)), source
    features = source.table.cells.shape[1] if source.table else 0 if encoder else inputs.shape[1]
    features += encoder.facts.width if encoder else 0
    spec = with_data(spec, **_held_out(asked, source, features, seconds)).model_copy(
        update={"model": "tabular"}
    )
    try:
        dataset = split_for(spec, source, encoder)
    except TooFewForFoldsError as error:
        if asked.data.folds or error.found < 2:
            raise
        spec = with_data(spec, folds=error.found)
        dataset = split_for(spec, source, encoder)
    if spec.data.limit != asked.data.limit:
        dataset = noting_the_limit(dataset, source.splits["train"].rows)
    return inputs_of(spec, dataset, encoder), source


def _source_and_encoder(asked: StudySpec, seconds: float) -> tuple[Source, Encoder | None]:
    where = asked.data.model_dump(include={"name", "path", *_HOW_TO_READ})
    source = read_source(**where, task=asked.named_task, for_encoder=True)
    encoder, notes = first_choice(asked, source, seconds)
    if not encoder and (source.image_shape or asked.data.image_size):
        source = read_source(**where, task=asked.named_task)
    return replace(source, origin=replace(source.origin, notes=[*source.origin.notes, *notes])), encoder


def planned(inputs: StudyInputs, source: Source, keys: dict[str, Any]) -> StudyInputs:
    """With a plan's `keys` in the study, wherever the user has asked for nothing else."""
    asked, data = inputs.spec, inputs.data
    limits = list(filter(None, [asked.data.limit, keys.get("data", {}).get("limit")]))
    document = {"name": asked.name, "task": asked.task, "seed": asked.seed} | keys
    document["data"] = asked.data.model_dump(exclude_none=True) | ({"limit": min(limits)} if limits else {})
    if asked.select.maximize or asked.select.minimize:
        document |= asked.model_dump(include={"objectives", "select"}, exclude_none=True)
    seconds = asked.time_limit or 0
    spec = reader.read_study(document | {"time_limit": seconds, "checkpoint_every": min(10, seconds / 30)})
    if spec.data.limit == asked.data.limit:
        return inputs_of(spec, inputs.dataset, inputs.encoder)
    return inputs_of(spec, noting_the_limit(split_for(spec, source), data.train_rows))


def _read_again(asked: StudySpec, entry: StoredStudy) -> StudyInputs:
    stated = asked.data.model_dump(include={*_HOW_TO_READ, *COLUMN_KEYS}, exclude_none=True)
    spec = with_data(entry.spec, name=asked.data.name, path=asked.data.path, **stated)
    if asked.data.encoder and asked.encoders != spec.encoders:
        raise InputError(f"There is already a study named '{asked.name}', with another encoder. Give --name.")
    is_same = asked.seed == spec.seed and asked.named_task in (None, spec.task)
    if not is_same or (inputs := load_inputs(spec, entry)).data.fingerprint != entry.data.fingerprint:
        raise InputError(
            f"There is already a study named '{asked.name}', of other data, another target or seed. Give --name."
        )
    if with_positive(inputs.dataset, asked.data.positive).positive != inputs.dataset.positive:
        raise InputError(
            f"There is already a study named '{asked.name}', with another positive class. Give --name."
        )
    goal = asked.select.maximize or asked.select.minimize
    if goal and goal not in (spec.selection.maximize, spec.selection.minimize):
        raise InputError(f"There is already a study named '{asked.name}', for another metric. Give --name.")
    return inputs


def _held_out(asked: StudySpec, source: Source, features: int, seconds: float) -> dict[str, Any]:
    """What the user has said, or given as splits, stands. Otherwise no row is kept from the model for a test."""
    data, stated = asked.data, asked.data.model_fields_set
    rows = source.splits["train"].rows
    keys = {"test": 0.0} | held_out(min(rows, data.limit or rows), features, seconds)
    if (affordable := _rows_of_text(asked, source, seconds)) < min(rows, data.limit or rows):
        keys["limit"] = min(affordable, keys.get("limit", rows))
    if data.folds or "validation" in stated or "validation" in source.splits:
        keys = {key: value for key, value in keys.items() if key in ("test", "limit")}
    return {key: value for key, value in keys.items() if key != "test" or key not in stated}


def _rows_of_text(asked: StudySpec, source: Source, seconds: float) -> float:
    """The most rows whose n-grams can be counted in their share of the time."""
    roles = source.table and roles_of(source, asked.data.model_dump(include=set(COLUMN_KEYS)))
    if not roles or not roles.texts:
        return math.inf
    from ans_tune.tables.texts import ngram_seconds

    a_row = sum(ngram_seconds(roles.table.cells[name]) for name in roles.texts)
    return max(_FEWEST_ROWS_OF_TEXT, round(_SHARE_FOR_NGRAMS * seconds / a_row))
