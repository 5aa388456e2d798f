"""Reads the data of a study of the built-in loop, and checks the study against them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ans_tune.catalog.backbones import BACKBONES, backbone_name, backbone_of
from ans_tune.catalog.encoders import ENGLISH, PHOTOS, is_pretrained
from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.metrics import SCORES
from ans_tune.catalog.settings import SETTINGS
from ans_tune.classical.lightgbm_check import require_lightgbm
from ans_tune.encoders.backbone import for_fine_tuning
from ans_tune.encoders.encoder import Encoder
from ans_tune.encoders.finding import find_encoder
from ans_tune.encoders.pending import Pending
from ans_tune.errors import InputError
from ans_tune.jobs import Code, Params
from ans_tune.sources.dataset import Dataset
from ans_tune.sources.loading import load_dataset, split_source
from ans_tune.sources.positive_class import with_positive
from ans_tune.sources.source import Source
from ans_tune.spec.study import StudySpec
from ans_tune.spec.versus.refusal import refuse_a_comparison
from ans_tune.store.reading import StoredStudy
from ans_tune.tables.reading_version import READING
from ans_tune.workloads.code_changes import data_changes, fingerprints, require_same_code
from ans_tune.workloads.encoding import encoded, encoded_on
from ans_tune.workloads.idle_settings import idle_settings
from ans_tune.workloads.inputs import Inputs
from ans_tune.workloads.memory import Need, extreme_settings, need_of
from ans_tune.workloads.plugins import declare_plugins, plugin_code, plugin_notices

if TYPE_CHECKING:
    from ans_tune.driver.hosting import Cluster
    from ans_tune.driver.progress import ProgressReporter
    from ans_tune.workloads.own_network import OwnNetwork

_SMALLEST_IMAGE = 4


@dataclass(frozen=True)
class StudyInputs(Inputs):
    """What a study trains with. Its `spec` has the task that the data turned out to be for.

    The `encoder` makes the features, or is the network that is fine-tuned. While rows are `pending`, their features
    are zeros: `encoding.encoded` fills them in.
    """

    dataset: Dataset
    network: "OwnNetwork | None" = None
    encoder: Encoder | None = None
    pending: Pending | None = None

    @classmethod
    def prepare(cls, spec: StudySpec, stored: StoredStudy | None = None) -> "StudyInputs":
        inputs = load_inputs(spec, stored)
        return replace(
            inputs, data=replace(inputs.data, code=fingerprints(inputs.spec, spec.own_code) or None)
        )

    @classmethod
    def for_runs(cls, entry: StoredStudy, runs: Sequence[Params]) -> "StudyInputs":
        inputs = reload_inputs(entry)
        require_same_code(entry, runs)
        return inputs

    def completed_on(self, cluster: "Cluster", reporter: "ProgressReporter") -> "StudyInputs":
        return encoded_on(cluster, self, reporter) if self.pending else self

    def for_workers(self) -> Dataset:
        return self.dataset.for_workers()

    @property
    def code(self) -> Code:
        return tuple(dict([*(self.network.code if self.network else ()), *plugin_code(self.spec)]).items())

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
        needs = map(self.need_at, extreme_settings(self.spec.search_space))
        return (min if least else max)(needs, key=lambda need: need.size)

    def need_at(self, settings: Params) -> Need:
        sketches = self.network.sketches if self.network else {}
        return need_of(self.spec, self.data, settings, {size: one.outline for size, one in sketches.items()})


def load_inputs(spec: StudySpec, stored: StoredStudy | None = None) -> StudyInputs:
    """The data are read by the rules that a `stored` study was made with, and otherwise by today's."""
    reading = stored.data.reading if stored else READING
    encoder = encoder_of(spec, stored)
    dataset = load_dataset(
        **spec.data.model_dump(exclude={"encoder", "positive"}),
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
    refuse_a_comparison(entry.spec)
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
    dataset = with_positive(replace(dataset, asked=spec.scores[len(SCORES[data.task]) :]), spec.data.positive)
    _check_fit(spec, dataset.shape)
    if not data.classes or "boosting" in spec.search_space.dimensions.get("method", ()):
        require_lightgbm()
    if spec.model in BACKBONES:
        return StudyInputs(spec, data, dataset, None, encoder, pending)
    if encoder and is_pretrained(spec.model):
        return StudyInputs(
            spec, replace(data, network=encoder.key), for_fine_tuning(dataset, encoder), None, encoder
        )
    from ans_tune.workloads.builder_checks import checked_further
    from ans_tune.workloads.own_network import examine

    network = checked_further(examine(spec, dataset.shape), spec, data)
    return StudyInputs(spec, replace(data, network=network.fingerprint), dataset, network, encoder, pending)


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
    methods = spec.search_space.dimensions.get("method", ())
    for name, one in CLASSICAL.items():
        if one.only_classes and name in methods and spec.task == "regression":
            raise InputError(f"`{name}` is for classes, and this is a regression. `linear` suits both.")
    for name in ("label_smoothing", "focal"):
        if spec.space.get(name) and spec.task == "regression":
            raise InputError(
                f"`{name}` is for classes, and this is a regression. Leave it out; `mixup` suits both."
            )
    if spec.space.get("anchor") and not spec.data.tasks:
        raise InputError("`anchor` is for continual learning. Leave it out, or give `data.tasks`.")
