"""Checks a study against its data, before anything is stored or started."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ans_tune.catalog.backbones import BACKBONES, backbone_name, backbone_of
from ans_tune.catalog.encoders import ENGLISH, PHOTOS, is_pretrained
from ans_tune.catalog.metrics import SCORES
from ans_tune.catalog.settings import SETTINGS
from ans_tune.classical.lightgbm_check import require_lightgbm
from ans_tune.encoders.backbone import for_fine_tuning
from ans_tune.encoders.encoder import Encoder
from ans_tune.encoders.finding import find_encoder
from ans_tune.encoders.pending import Pending
from ans_tune.errors import InputError
from ans_tune.jobs import Code, Params
from ans_tune.records import FunctionSummary, Plan
from ans_tune.search.pruning import expected_epochs
from ans_tune.search.ranking import describe_rule
from ans_tune.sources.dataset import Dataset, DataSummary
from ans_tune.sources.loading import load_dataset, split_source
from ans_tune.sources.source import Source
from ans_tune.spec.function_study import FunctionSpec
from ans_tune.spec.study import MOST_TRIALS, StudySpec
from ans_tune.store.reading import StoredStudy
from ans_tune.tables.reading_version import READING
from ans_tune.workloads.code_changes import fingerprints
from ans_tune.workloads.encoding import encoded
from ans_tune.workloads.idle_settings import idle_settings
from ans_tune.workloads.memory import Need, extreme_settings, machine_memory, need_of
from ans_tune.workloads.own_function import FunctionInputs, load_function
from ans_tune.workloads.plugins import declare_plugins, plugin_code, plugin_notices

if TYPE_CHECKING:
    from ans_tune.workloads.own_network import OwnNetwork

_SMALLEST_IMAGE = 4


@dataclass(frozen=True)
class StudyInputs:
    """What a study trains with. Its `spec` has the task that the data turned out to be for.

    The `encoder` makes the features, or is the network that is fine-tuned. While rows are `pending`, their features
    are zeros: `encoding.encoded` fills them in.
    """

    spec: StudySpec
    dataset: Dataset
    data: DataSummary
    network: "OwnNetwork | None" = None
    encoder: Encoder | None = None
    pending: Pending | None = None

    @property
    def code(self) -> Code:
        return tuple(dict([*(self.network.code if self.network else ()), *plugin_code(self.spec)]).items())

    @property
    def for_trainer(self) -> Dataset:
        return self.dataset

    def notices(self) -> list[str]:
        own = self.network
        return [
            *([self.encoder.notice()] if self.encoder else []),
            *self.dataset.origin.notes,
            *_positive_note(self.dataset),
            *(own.notices if own else []),
            *plugin_notices(self.spec, self.data),
            *idle_settings(
                self.spec, self.data.train_rows // self.dataset.tasks, own.ignores if own else lambda _: False
            ),
        ]

    def fixed(self) -> Params:
        """The settings that `space` leaves out, and that have an effect."""
        spec, space = self.spec, self.spec.search_space
        return {
            name: value
            for name, value in space.fixed.items()
            if space.uses_together(name)
            and backbone_name(spec.model)
            in (space.table.setting(name).backbones or [backbone_name(spec.model)])
            and (name != "anchor" or spec.data.tasks)
        }

    def need(self, *, least: bool = False) -> Need:
        """The memory that the study's largest network takes, or its smallest."""
        needs = map(self.need_at, extreme_settings(self.spec.search_space))
        return (min if least else max)(needs, key=lambda need: need.size)

    def need_at(self, settings: Params) -> Need:
        sketches = self.network.sketches if self.network else {}
        return need_of(self.spec, self.data, settings, {size: one.outline for size, one in sketches.items()})


Inputs = StudyInputs | FunctionInputs


def prepare_inputs(spec: StudySpec, stored: StoredStudy | None = None) -> Inputs:
    """With the fingerprints of the user's code, all of which this imports."""
    if isinstance(spec, FunctionSpec):
        return load_function(spec)
    inputs = load_inputs(spec, stored)
    return replace(inputs, data=replace(inputs.data, code=fingerprints(inputs.spec, spec.own_code) or None))


def load_inputs(spec: StudySpec, stored: StoredStudy | None = None) -> StudyInputs:
    """The data are read by the rules that a `stored` study was made with, and otherwise by today's."""
    reading = stored.data.reading if stored else READING
    encoder = encoder_of(spec, stored)
    dataset = load_dataset(
        **spec.data.model_dump(exclude={"encoder"}),
        side=encoder.facts.side if encoder and is_pretrained(spec.model) else None,
        embedding=_embedding(spec, encoder),
        task=spec.named_task,
        seed=spec.seed,
        reading=reading,
        coded=_takes_codes(spec),
    )
    return inputs_of(spec, dataset, encoder)


def encoder_of(spec: StudySpec, stored: StoredStudy | None = None) -> Encoder | None:
    """It is downloaded if need be, for a `stored` study at the revision that it was made with."""
    if len(spec.encoders) > 1:
        raise InputError(
            "A pretrained `model` is fine-tuned, and a `data.encoder` is frozen. Give one of them."
        )
    if not spec.encoders:
        return None
    recorded = (stored.data.encoder, stored.data.reading) if stored else (None, READING)
    encoder = find_encoder(spec.encoders[0], *recorded)
    return encoder.at_side(spec.data.image_size) if encoder.facts.reads == "images" else encoder


def _embedding(spec: StudySpec, encoder: Encoder | None) -> int:
    return encoder.facts.width if encoder and spec.data.named_encoder else 0


def split_for(spec: StudySpec, source: Source, encoder: Encoder | None = None) -> Dataset:
    """What `load_inputs` makes of a source that has been read already."""
    embedding = _embedding(spec, encoder)
    return split_source(
        source, **spec.data.splitting, seed=spec.seed, coded=_takes_codes(spec), embedding=embedding
    )


def _takes_codes(spec: StudySpec) -> bool:
    return spec.model == "tabular"


def reload_inputs(entry: StoredStudy) -> StudyInputs:
    """Features that the cache has lost are made again, in this process."""
    inputs = load_inputs(entry.spec, entry)
    if changes := data_changes(entry.data, inputs.data):
        raise InputError(
            f"The study '{entry.spec.name}' was run on something else ({changes[0]}). Put back what it was run on. "
            "If the data have only moved, `ans-tune resume --set data.path=PATH` says where to."
        )
    return encoded(inputs)


def inputs_of(spec: StudySpec, dataset: Dataset, encoder: Encoder | None = None) -> StudyInputs:
    if encoder:
        _check_reads(encoder, "text" if dataset.origin.columns and spec.data.named_encoder else "images")
        encoder = encoder.for_pixels_of(dataset)
    pending = Pending.of(dataset) if dataset.origin.unencoded else None
    dataset = pending.signed(dataset, encoder) if pending and encoder else dataset
    data = replace(
        dataset.summarise(), encoder=f"{encoder.facts.name}@{encoder.facts.revision}" if encoder else None
    )
    spec = declare_plugins(spec).for_task(data.task)
    dataset = replace(dataset, asked=spec.scores[len(SCORES[data.task]) :])
    _check_fit(spec, dataset.shape)
    if not data.classes or "boosting" in spec.search_space.dimensions.get("method", ()):
        require_lightgbm()
    if spec.model in BACKBONES:
        return StudyInputs(spec, dataset, data, None, encoder, pending)
    if encoder and is_pretrained(spec.model):
        return StudyInputs(
            spec, for_fine_tuning(dataset, encoder), replace(data, network=encoder.key), None, encoder
        )
    from ans_tune.workloads.builder_checks import checked_further
    from ans_tune.workloads.own_network import examine

    network = checked_further(examine(spec, dataset.shape), spec, data)
    return StudyInputs(spec, dataset, replace(data, network=network.fingerprint), network, encoder, pending)


def _check_reads(encoder: Encoder, needed: str) -> None:
    if encoder.facts.reads != needed:
        raise InputError(
            f"The encoder {encoder.facts.name} reads {encoder.facts.reads}, and this study needs one for {needed}, "
            f"such as {PHOTOS if needed == 'images' else ENGLISH}."
        )


def _positive_note(dataset: Dataset) -> list[str]:
    if dataset.classes != 2 or not {"f1", "average_precision"} & set(dataset.asked):
        return []
    return [f"The positive class is '{dataset.origin.class_names[dataset.positive]}'."]


def data_changes(stored: DataSummary, given: DataSummary) -> list[str]:
    if isinstance(given, FunctionSummary):
        return []
    if stored.fingerprint != given.fingerprint:
        return [
            "data: "
            + (f"{stored} -> {given}" if str(stored) != str(given) else "the same shape, but other values")
        ]
    return (
        [f"model: {'its pretrained weights differ' if given.encoder else 'its function builds other layers'}"]
        if stored.network != given.network
        else []
    )


def _check_fit(spec: StudySpec, shape: tuple[int, ...]) -> None:
    size = "×".join(map(str, shape[1:])) or "rows of features"
    if backbone_of(spec.model).needs_images and min(shape[1:], default=0) < _SMALLEST_IMAGE:
        raise InputError(
            f"The {spec.model} needs images of at least {_SMALLEST_IMAGE}×{_SMALLEST_IMAGE}, and these are "
            f"{size}. Use `model: mlp`."
        )
    if backbone_of(spec.model).needs_features and len(shape) > 1:
        raise InputError(
            f"The model {spec.model} is for rows of features, and these are images. Use `model: cnn`."
        )
    if spec.data.tasks and spec.search_space.fixed.get("keep_epoch", spec.space.get("keep_epoch")) != "last":
        raise InputError("Continual learning ends with its last task. Give `keep_epoch: last` in `space`.")
    if spec.space.get("augment") and len(shape) == 1:
        raise InputError(f"`augment` is for images, and these are {size}. Leave it out.")
    for name, setting in SETTINGS.items():
        if (models := setting.backbones) and spec.space.get(name) and backbone_name(spec.model) not in models:
            raise InputError(f"`{name}` is for the model {' or '.join(models)}. Leave it out.")
    for name in ("label_smoothing", "focal"):
        if spec.space.get(name) and spec.task == "regression":
            raise InputError(
                f"`{name}` is for classes, and this is a regression. Leave it out; `mixup` suits both."
            )
    if spec.space.get("anchor") and not spec.data.tasks:
        raise InputError("`anchor` is for continual learning. Leave it out, or give `data.tasks`.")


def check_counts(trials: int | None, workers: int | None = None) -> None:
    if trials is not None and not 1 <= trials <= MOST_TRIALS:
        raise InputError(
            f"--trials is the study's total, from 1 to {MOST_TRIALS:,}; {trials} is not allowed."
        )
    if workers is not None and not 1 <= workers <= 4096:
        raise InputError(f"--workers must be from 1 to 4,096; {workers} is not allowed.")


def check_study(spec: StudySpec, trials: int | None, *, trains_here: bool = False) -> Plan:
    """Unless it `trains_here`, the workers may be on larger nodes, and this machine's memory earns only a notice."""
    check_counts(trials)
    inputs = prepare_inputs(spec)
    need, plan = inputs.need(), make_plan(inputs, trials)
    need.require()
    if trains_here:
        need.require(machine_memory(), "The machine has")
    elif cause := need.beyond(machine_memory(), "This machine has"):
        plan.notices.append(f"{cause} `run` refuses it, unless the cluster has a larger node.")
    return plan


def make_plan(inputs: Inputs, trials: int | None = None) -> Plan:
    spec, data = inputs.spec, inputs.data
    budget, notices = spec.budget(trials), inputs.notices()
    if budget < (trials or spec.trials or 0):
        notices.append(f"The space holds only {budget:,} different settings, so the study ends there.")
    return Plan(
        name=spec.name,
        data=data,
        model=spec.model,
        search=spec.search,
        trials=budget,
        epochs=spec.epochs,
        rungs=spec.rungs,
        expected_epochs=expected_epochs(spec, budget),
        objectives=list(spec.objectives),
        rule=describe_rule(spec),
        space=dict(spec.space),
        fixed=inputs.fixed(),
        notices=notices,
    )
