"""`auto`'s encoder: a first choice from the data, and a final one from the speed that the workers turn out to have."""

import re
import statistics
import time
from dataclasses import dataclass, replace
from typing import Any

from ans_tune.automl import encoder_plan
from ans_tune.automl.encoder_plan import FineTuningPlan, Speed
from ans_tune.automl.image_plan import held_out_shares
from ans_tune.catalog.encoders import ENGLISH, LARGE_ENGLISH, MULTILINGUAL, NO_ENCODER, PHOTOS
from ans_tune.driver.hosting import Cluster
from ans_tune.driver.progress import ProgressReporter
from ans_tune.encoders.configuration import is_transformer, side_step
from ans_tune.encoders.encoder import Encoder
from ans_tune.encoders.feature_cache import FeatureCache
from ans_tune.encoders.finding import EncoderUnavailableError, find_encoder
from ans_tune.encoders.pending import Pending
from ans_tune.sources.dataset import Dataset
from ans_tune.sources.images import in_memory
from ans_tune.sources.loading import roles_of
from ans_tune.sources.source import Source
from ans_tune.sources.splits.assignment import HELD_OUT_OF_A_LIMIT
from ans_tune.spec.auto_request import AutoRequest
from ans_tune.spec.sections import COLUMN_KEYS
from ans_tune.spec.study import StudySpec
from ans_tune.workloads.built_in import StudyInputs, encoder_of, inputs_of, split_for
from ans_tune.workloads.encoding import Encoders, encoded, work_of, workers_of

# Workers take about ten seconds to load an encoder.
_LEAST_SECONDS = 25
# Smaller images, and arrays in grey, are seldom photos.
_SMALLEST_PHOTO = 32
_COST_OF_THE_LARGE = 8
_SAMPLES_A_WORKER, _WORK_OF_A_SAMPLE = 3, 0.4
_ENGLISH_WORDS = "the and is to of you it my for that with this not are was have"
_OTHER_WORDS = (
    "de la le les el los que es und der die das ist nicht ich et je est il che di não um het een och nie yang"
)
_MOST_FOREIGN_LETTERS = 0.03


def first_choice(asked: StudySpec, source: Source, seconds: float) -> tuple[Encoder | None, list[str]]:
    """The encoder, or else a note on why there is none, if one would have been of use."""
    if asked.data.encoder:
        return encoder_of(asked), []
    if not (name := _suited(asked, source)):
        return None, []
    if seconds < _LEAST_SECONDS:
        return None, [f"The time is too short for a pretrained encoder, so {_without(source)}."]
    try:
        return find_encoder(name).at_side(None if source.table else asked.data.image_size), []
    except EncoderUnavailableError as error:
        return None, [f"{error} For now, {_without(source)}."]


def _without(source: Source) -> str:
    return "text is read by its n-grams alone" if source.table else "a network is trained from nothing"


def _suited(asked: StudySpec, source: Source) -> str | None:
    if roles := source.table and roles_of(source, asked.data.model_dump(include=set(COLUMN_KEYS))):
        sample = roles.table.cells[sorted(roles.texts)].iloc[:: 1 + len(roles.table.cells) // 500]
        text = " ".join(str(cell)[:300] for cell in sample.to_numpy().ravel())
        return None if not roles.texts else ENGLISH if _is_english(text) else MULTILINGUAL
    inputs = source.splits["train"].inputs
    shape = source.image_shape or (
        inputs.shape[1:] if inputs.dtype == "uint8" and inputs.shape[1] == 3 else ()
    )
    return PHOTOS if len(shape) == 3 and min(shape[1:]) >= _SMALLEST_PHOTO else None


def _is_english(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text.casefold())
    letters = "".join(words)
    english, other = (
        sum(map(set(own.split()).__contains__, words)) for own in (_ENGLISH_WORDS, _OTHER_WORDS)
    )
    return (
        sum(not one.isascii() for one in letters) <= _MOST_FOREIGN_LETTERS * len(letters)
        and 3 * other <= english + 10
    )


def with_features(
    inputs: StudyInputs,
    source: Source | None,
    request: AutoRequest,
    cluster: Cluster,
    reporter: ProgressReporter,
    end: float,
) -> tuple[StudyInputs, FineTuningPlan | None]:
    """The inputs, encoded well before `end`, or else as images with a plan to fine-tune on them.

    Without a `source` the study is stored, and all is chosen.
    """
    if not inputs.pending or not inputs.encoder:
        return inputs, None
    plan, on_gpu = None, bool(cluster.capacity.gpus)
    # The study names its encoder when it starts, but this one may yet be dropped.
    if inputs.encoder.downloaded:
        reporter.tell(inputs.encoder.notice())
    reporter.encoded = 0, len(inputs.pending.items)
    with workers_of(cluster, reporter) as encoders:
        if source:
            parts = inputs.encoder, inputs.pending, encoders, max(1, cluster.capacity.available), on_gpu, end
            choice = _Choice(inputs, source, request.study, *parts)
            inputs, plan = (
                (choice.for_text(), None)
                if source.table
                else choice.for_images("networks" in request.families)
            )
        return encoded(inputs, encoders, reporter, on_gpu=on_gpu), plan


@dataclass(frozen=True)
class _Choice:
    """`inputs` are of all rows, under the first choice of `encoder`."""

    inputs: StudyInputs
    source: Source
    asked: StudySpec
    encoder: Encoder
    pending: Pending
    encoders: Encoders
    workers: int
    on_gpu: bool
    end: float

    def for_text(self) -> StudyInputs:
        encoder, pending, is_named = self.encoder, self.pending, self.asked.data.encoder
        may_grow = self.on_gpu and not is_named and encoder.facts.name == ENGLISH
        if not (missing := pending.missing(encoder)) and not may_grow:
            return self.inputs
        a_unit = self._seconds_a_unit(encoder) / self.workers
        needed = a_unit * sum(work_of(pending.items[key], encoder) for key in missing)
        if may_grow:
            of_all = a_unit * sum(work_of(item, encoder) for item in pending.items.values())
            if _COST_OF_THE_LARGE * of_all <= self._seconds() / 2 and (large := _if_available(LARGE_ENGLISH)):
                return self._again(large, encoder=LARGE_ENGLISH)
        if needed <= self._seconds():
            return self.inputs
        if is_named:
            return self._limited(
                encoder, 1 - len(missing) / len(pending.items) * (1 - self._seconds() / needed)
            )
        note = (
            f"The encoder {encoder.facts.name} would need {needed:,.0f} s here, so {_without(self.source)}. Give a "
            "longer --time, or name it with --encoder to train on fewer rows."
        )
        return self._again(None, note, encoder=NO_ENCODER)

    def for_images(self, may_fine_tune: bool) -> tuple[StudyInputs, FineTuningPlan | None]:
        encoder, rows, usual = self.encoder, len(self.pending.items), self.encoder.facts.side or 0
        step = None if self.asked.data.image_size else side_step(encoder.files)
        sides = encoder_plan.sides_for(usual, step) if step else [usual]
        smallest = encoder.at_side(sides[0])
        an_image = self._seconds_a_unit(smallest) * work_of(next(iter(self.pending.items.values())), smallest)
        speed = Speed(an_image, sides[0], self.workers, self.on_gpu)
        left = self.end - time.monotonic()
        if may_fine_tune and (epochs := encoder_plan.fine_tuning_epochs(rows, usual, speed, left)):
            return self._fine_tuned(epochs)
        missing = {side: len(self.pending.missing(encoder.at_side(side))) for side in sides}
        begun = [side for side in sides if rows - missing[side] > rows / 10]
        fewest = encoder_plan.fewest_rows(self.inputs.data.classes)
        side = encoder_plan.choose_side(missing, begun, speed, self._seconds(), fewest)
        affordable = rows - missing[side] + self.workers * self._seconds() / speed.at(side)
        note = f"The encoder reads each image as a square of {side} pixels."
        if affordable >= rows:
            return self._again(encoder.at_side(side), note, image_size=side), None
        return self._limited(encoder.at_side(side), affordable / rows, note, image_size=side), None

    def _seconds(self) -> float:
        return max(1, encoder_plan.SHARE_FOR_ENCODING * (self.end - time.monotonic()))

    def _seconds_a_unit(self, encoder: Encoder) -> float:
        """What a worker takes for one unit of `work_of`, on a sample. The features are kept."""
        keys, count = list(self.pending.items), _SAMPLES_A_WORKER * self.workers
        spread = keys[:: 1 + len(keys) // 5000]
        mean = statistics.fmean(work_of(self.pending.items[key], encoder) for key in spread)
        size = max(1, round(_WORK_OF_A_SAMPLE * (8 if self.on_gpu else 1) / mean))
        # Texts of like length share a chunk, as they will later, or padding would make the encoder seem slow.
        sample = spread[:: max(1, len(spread) // (count * size))][: count * size]
        sample.sort(key=lambda key: work_of(self.pending.items[key], encoder))
        chunks = [sample[first : first + size] for first in range(0, len(sample), size)]
        items, rates = [[self.pending.items[key] for key in chunk] for chunk in chunks], []
        for index, features, seconds in self.encoders.encode(encoder, items):
            FeatureCache(encoder).write(chunks[index], features)
            rates.append(seconds / sum(work_of(item, encoder) for item in items[index]))
        return statistics.median(rates)

    def _limited(self, chosen: Encoder, share: float, *notes: str, **keys: Any) -> StudyInputs:
        """On the training rows that, with their held-out ones, are this `share` of all."""
        data, given = self.inputs.data, self.source.splits
        rows, held_out = (
            min(given["train"].rows, self.inputs.spec.data.limit or given["train"].rows),
            len(given) - 1,
        )
        of_images = share * data.rows / (1 + HELD_OUT_OF_A_LIMIT * held_out)
        wanted = share * data.rows - (data.rows - rows)
        limit = max(
            round(wanted if self.source.table else max(wanted, of_images)),
            encoder_plan.fewest_rows(data.classes),
        )
        if limit >= rows:
            return self._again(chosen, *notes, **keys)
        note = f"In the time given, the encoder reads {limit:,} of the {given['train'].rows:,} training rows."
        return self._again(chosen, *notes, note, limit=limit, **keys)

    def _fine_tuned(self, epochs: int) -> tuple[StudyInputs, FineTuningPlan]:
        encoder, name = self.encoder, self.encoder.source
        keys = held_out_shares(self.source.rows) | {"encoder": None, "folds": self.asked.data.folds}
        spec = with_data(self.inputs.spec, **keys).model_copy(update={"model": name})
        dataset = split_for(spec, in_memory(self.source, encoder.facts.side or 0))
        note = f"The time allows for fine-tuning the encoder, for {epochs} epochs a trial."
        plan = FineTuningPlan(epochs, is_transformer(encoder.files))
        return inputs_of(spec, _with_notes(dataset, note), encoder), plan

    def _again(self, chosen: Encoder | None, *notes: str, **keys: Any) -> StudyInputs:
        spec = with_data(self.inputs.spec, **keys)
        dataset = split_for(spec, self.source, chosen)
        if "limit" not in keys and spec.data.limit != self.asked.data.limit:
            dataset = noting_the_limit(dataset, self.source.rows)
        return inputs_of(spec, _with_notes(dataset, *notes), chosen)


def noting_the_limit(dataset: Dataset, rows: int) -> Dataset:
    note = f"In the time given, the model trains on {dataset.train.rows:,} of the {rows:,} rows."
    return _with_notes(dataset, note)


def _with_notes(dataset: Dataset, *notes: str) -> Dataset:
    return replace(dataset, origin=replace(dataset.origin, notes=[*dataset.origin.notes, *notes]))


def with_data(spec: StudySpec, **keys: Any) -> StudySpec:
    return spec.model_copy(update={"data": spec.data.model_copy(update=keys)})


def _if_available(name: str) -> Encoder | None:
    try:
        return find_encoder(name)
    except EncoderUnavailableError:
        return None
