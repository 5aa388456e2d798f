"""The schema of an exported model's model.json. docs/models.md describes it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from ans_tune.catalog.costs import Costs
from ans_tune.catalog.methods import is_plugin, prefix_of
from ans_tune.catalog.plugins import check_reference
from ans_tune.catalog.settings import OF_THE_MODEL, SETTINGS
from ans_tune.catalog.tasks import Label
from ans_tune.encoders.encoder import EncoderFacts
from ans_tune.inference.upgrade import FORMAT_VERSION
from ans_tune.jobs import Params
from ans_tune.model_facts import ColumnProfile, ModelFacts
from ans_tune.sources.dataset import Dataset
from ans_tune.sources.pixel_scale import PixelScale
from ans_tune.tables.column_schema import CategoryColumn, NumberColumn, TextColumn
from ans_tune.tables.features import width_of
from ans_tune.tables.reading_version import READING, ReadingRules, rules_of

Range = Annotated[list[float], Field(min_length=2, max_length=2)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class Interface(_Part):
    """What goes in and what comes out. A table has `columns`, other inputs a `range`, and a classifier `classes`.

    With `encoded_images`, the `shape` is that of the encoder's features. With a `pixel_scale`, images are put on
    it first, and `mean`, `std` and `range` are of the result.
    """

    shape: list[PositiveInt] = Field(min_length=1, max_length=3)
    mean: list[float]
    std: list[PositiveFloat]
    columns: list[Annotated[NumberColumn | CategoryColumn | TextColumn, Field(discriminator="kind")]]
    target: str | None
    classes: list[bool | Label]
    target_mean: float
    target_std: PositiveFloat
    range: Range | None = None
    encoded_images: bool = False
    pixel_scale: PixelScale | None = None
    reading: int = Field(ge=1, le=READING)

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        origin, inputs = dataset.origin, dataset.train.inputs
        are_raw = not (origin.columns or dataset.layout.embedded)
        return cls(
            shape=list(dataset.shape),
            mean=dataset.mean.tolist(),
            std=dataset.std.tolist(),
            columns=list[Any](origin.columns),
            target=origin.target,
            classes=origin.class_names,
            target_mean=dataset.target_mean,
            target_std=dataset.target_std,
            range=[float(inputs.min()), float(inputs.max())] if are_raw else None,
            encoded_images=not (origin.columns or are_raw),
            pixel_scale=origin.pixel_scale if are_raw else None,
            reading=origin.reading,
        )

    @property
    def rules(self) -> ReadingRules:
        return rules_of(self.reading)

    @property
    def encoding(self) -> list[dict[str, Any]]:
        return [column.model_dump() for column in self.columns]

    @model_validator(mode="after")
    def _fits_the_shape(self) -> Self:
        features = sum(map(width_of, self.encoding)) or self.shape[0]
        if not len(self.mean) == len(self.std) == features == self.shape[0]:
            raise ValueError("`mean`, `std` and `columns` do not fit `shape`")
        return self


class MemberDescription(_Part):
    """One model of a trial: the one that did not see `fold`, if the study has folds.

    `weight` is its part in the mixture, relative to the others'. An early `auto` trained a `refitted` one again, on
    all rows.
    """

    trial: int
    settings: Params
    epochs: int
    refitted: bool = False
    fold: int | None = None
    weight: PositiveFloat = 1.0

    @model_validator(mode="after")
    def _known_settings(self) -> Self:
        method = str(self.settings.get("method", "none"))
        if ":" in method or not method.isidentifier():
            check_reference(method)
        undeclared = (OF_THE_MODEL, *[f"{prefix_of(method)}."] * is_plugin(method))
        for name, value in self.settings.items():
            if name.startswith(undeclared) or (name == "method" and is_plugin(method)):
                continue
            if name not in SETTINGS:
                raise ValueError(f"there is no setting '{name}'")
            SETTINGS[name].parse(value)
        return self


class Description(_Part):
    """`scaling` and `scaling_matrix` are its `Calibrator`'s. `scores` are by split.

    Of two classes, the one numbered `positive` is predicted from a probability of `threshold` up, which any
    `cost` has set. Of more, each probability is multiplied by its entry of `class_factors` first. `constant` is the
    best guess without inputs: the classes' shares, or the target's mean, standard deviation and median. `profiles` tell
    drifted columns. `study_id` is the study's in its store, and `files` are those of the export, which replacing it
    removes.
    """

    format: Literal["ans-tune model"] = "ans-tune model"
    version: int = FORMAT_VERSION
    study: str
    model: str
    precision: Literal["float32", "float64"]
    interface: Interface
    encoder: EncoderFacts | None = None
    members: list[MemberDescription] = Field(min_length=1)
    scaling: PositiveFloat = 1.0
    scaling_matrix: list[list[float]] = []
    positive: int = Field(default=1, ge=0, le=1)
    threshold: float | None = Field(default=None, ge=0, le=1)
    class_factors: list[PositiveFloat] = []
    cost: Costs | None = None
    constant: list[float] = []
    profiles: dict[str, ColumnProfile] = {}
    facts: ModelFacts | None = None
    rows: dict[str, int] = {}
    scores: dict[str, dict[str, float]] = {}
    notes: list[str] = []
    weights_sha256: str = ""
    study_id: str = ""
    files: list[str] = []

    @model_validator(mode="after")
    def _matrix_fits_the_classes(self) -> Self:
        classes = len(self.interface.classes)
        if self.scaling_matrix and list(map(len, self.scaling_matrix)) != [classes + 1] * classes:
            raise ValueError("`scaling_matrix` does not fit the classes")
        return self

    @property
    def own_code(self) -> list[str]:
        """The user's network and methods, which whoever loads the model must name."""
        names = [self.model, *(str(member.settings.get("method")) for member in self.members)]
        return [name for name in dict.fromkeys(names) if ":" in name]
