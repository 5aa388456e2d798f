"""What the rest of the package may ask about a study's kind of trial."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from pydantic import TypeAdapter

from ans_tune.catalog.metrics import Metric
from ans_tune.catalog.tasks import Task
from ans_tune.jobs import Params
from ans_tune.spec.sections import Section, Selection
from ans_tune.spec.space import Space

if TYPE_CHECKING:
    from ans_tune.spec.study import StudySpec


class Words(NamedTuple):
    """The parts of messages and pages that differ by kind. The comments show where each stands."""

    completed: str  # among the trials that ...
    complete_trial: str  # Each mark is a ...
    scores: str  # The headline has ... of single runs
    fingerprinted: str  # the ...'s fingerprint
    baseline: str  # The verdict on the setting that `confirm` sets the others against.
    same_on_every_seed: str  # Its scores were the same on every seed: ...
    not_comparable: str  # The scores of 'a' cannot be compared with those of 'b': ...
    other_inputs: str  # A note on comparable studies, {others} and {first}, whose fingerprints differ.
    epochs_if: str  # What follows the number of epochs that a plan expects.


class Workload(Section):
    """A kind of trial. Its fields are the keys of a study file that it adds to those of `StudySpec`.

    It answers from the study file alone, so reading a study runs none of the user's code.
    """

    key: ClassVar[str]
    """The key that names what is trained, and the noun for that. `StudySpec` holds it as `model`, and
    KEY_folder as `model_folder`."""
    forms: ClassVar[Mapping[str, TypeAdapter[Any]]]
    """By field of `StudySpec`, what validates it in place of its annotation."""
    defaults: ClassVar[Mapping[str, Any]]
    """By field of `StudySpec`, its value where a study file leaves it out."""
    words: ClassVar[Words]

    # These need the store, torch or Ray, so each is named as MODULE:NAME and imported by its caller.
    inputs: ClassVar[str]
    """A subclass of `workloads.inputs.Inputs`, which prepares a study in the driver."""
    trainer: ClassVar[str]
    """Makes a worker's `jobs.Trainer` from the inputs' `for_workers()` and a device."""
    exporter: ClassVar[str]
    """An `exporting.export.Exporter`."""

    has_methods: ClassVar[bool] = False
    """Whether settings are the catalog's, so that `method` names a regulariser or a family of models."""
    has_data: ClassVar[bool] = False
    """Whether ans-tune reads the data, and scores each epoch on validation rows."""
    has_test_rows: ClassVar[bool] = False
    """Whether `confirm` scores held-out rows. Otherwise it takes what each run reports."""
    has_baseline: ClassVar[bool] = False
    """Whether `confirm` has an unregularised setting to compare with. Otherwise it takes the best trial."""
    makes_model: ClassVar[bool] = False
    """Whether a trial's checkpoint is a model that ans-tune can predict with."""
    reports_itself: ClassVar[bool] = False
    """Whether a trial talks through a `TrialChannel`. Its epochs may then lack scores, and it can wait at a rung."""
    known_metrics: ClassVar[tuple[str, ...]] = ()
    """All that a trial can record, in the order shown. Empty if only the trials can tell."""
    packing: ClassVar[Literal["by_estimate", "by_clock"]] = "by_clock"
    """Whether a job's length is worked out from its settings, or measured."""

    @classmethod
    def folder_key(cls) -> str:
        return f"{cls.key}_folder"

    @classmethod
    def key_for(cls, field: str) -> str:
        """How a study file spells a field of `StudySpec`."""
        return {"model": cls.key, "model_folder": cls.folder_key()}.get(field, field)

    @classmethod
    def own_keys(cls) -> tuple[str, ...]:
        """The keys of a study file that not every kind has."""
        stated = (name for name, field in cls.model_fields.items() if not field.exclude)
        return (cls.key, cls.folder_key(), *stated)

    @classmethod
    def uses_folder(cls, document: Mapping[str, Any]) -> bool:
        """Whether a study file, which may not be valid, names code that is looked for in its folder."""
        return True

    @classmethod
    @abstractmethod
    def completed(cls, written: dict[str, Any]) -> dict[str, Any]:
        """A study file, which may not be valid, with the keys that its other keys imply."""

    @abstractmethod
    def valid_space(self, written: dict[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
        """The space as it is stored. `earlier` are the valid fields before it. Raises SettingError."""

    @abstractmethod
    def check(self, spec: "StudySpec") -> None:
        """Raises ValueError if keys that are each valid do not fit together."""

    @abstractmethod
    def document(self, spec: "StudySpec", keys: dict[str, Any]) -> dict[str, Any]:
        """The study's `keys`, as they are to be written."""

    def process_count(self) -> int:
        """In how many processes at once a trial is called."""
        return 1

    def waits_at_rungs(self, spec: "StudySpec") -> bool:
        """Whether a trial stays on its worker at a rung, and hears at once if it goes on."""
        return False

    @abstractmethod
    def search_space(self, spec: "StudySpec") -> Space: ...

    @abstractmethod
    def method_of(self, spec: "StudySpec", params: Params) -> str:
        """Empty for a trial that has not drawn its settings."""

    @abstractmethod
    def scores(self, spec: "StudySpec") -> tuple[str, ...]:
        """Those that every COMPLETE trial has."""

    @abstractmethod
    def headline(self, spec: "StudySpec") -> tuple[str, ...]:
        """The scores that a summary shows."""

    @abstractmethod
    def metric(self, spec: "StudySpec", name: str) -> Metric: ...

    @abstractmethod
    def selection(self, spec: "StudySpec") -> Selection:
        """`select`, with the goal that it leaves to the objectives."""

    @abstractmethod
    def own_code(self, spec: "StudySpec") -> list[str]:
        """All that training runs from outside this package."""

    @abstractmethod
    def source(self, spec: "StudySpec") -> str:
        """What the scores come from, in a few words. It names no folder, since a server shows none."""

    def named_task(self, spec: "StudySpec") -> Task | None:
        """The task, if the study states it or one of its scores."""
        return None

    def encoders(self, spec: "StudySpec") -> list[str]:
        """The pretrained networks that ans-tune loads."""
        return []

    def least_epochs(self, spec: "StudySpec") -> int:
        """Of a COMPLETE trial."""
        return 1

    def stacks(self, spec: "StudySpec") -> bool:
        """Whether trials of one shape can be trained as one network."""
        return False

    def prunes_by_objectives(self, spec: "StudySpec", rule: str) -> bool:
        """Whether a rung ranks trials by their objectives alone, and not by the losses that `rule` reads."""
        return True
