"""A model's scores on each group of rows, and beside another model's on the same rows."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.catalog.metrics import SCORES, metric_named
from ans_tune.model_facts import Difference, Group
from ans_tune.scoring.assessment import COST, Assessor, Labelled, rests_for_margins
from ans_tune.scoring.margins import margin_of
from ans_tune.tables import cells
from ans_tune.tables.numbers import number_style, numbers
from ans_tune.tables.table import Table

_MOST_GROUPS, _MOST_NUMBERS, _BANDS = 100, 31, 5


class Scoring(NamedTuple):
    """Rows of one of the `units` are not independent, and if they are `ordered`, nor are those near in time."""

    assessor: Assessor
    rows: Labelled
    units: NDArray[Any] | None
    ordered: bool


def groups_of(
    scoring: Scoring, table: Table, column: str, tell: Callable[[str], None], *, of_names: bool
) -> list[Group]:
    """From the largest, or of numbers from the lowest. A column `of_names` holds no amounts, though it has digits."""
    places = _places(table.cells[column], table, of_names)
    if len(places) > _MOST_GROUPS:
        tell(f"'{column}' has {len(places):,} values. Only the {_MOST_GROUPS} with the most rows are listed.")
    return [_group(scoring, value, own) for value, own in list(places.items())[:_MOST_GROUPS]]


def difference_of(own: Scoring, other: Scoring, metric: str) -> Difference | None:
    """Paired by row, so that rows which are hard for both widen no interval. None if the rows do not define it."""

    def scores(kept: Any) -> list[float]:
        return [one.assessor.score(one.rows.take(kept), metric) for one in (own, other)]

    score, others = scores(slice(None))
    if not math.isfinite(difference := score - others):
        return None
    rests = rests_for_margins(len(own.rows.labels), own.units, own.ordered)
    margin = margin_of([first - second for first, second in map(scores, rests)]) if rests else math.nan
    low, high = (difference - margin, difference + margin) if math.isfinite(margin) else (None, None)
    verdict: Literal["better", "worse", "unclear"] = "unclear"
    if abs(difference) > margin:
        verdict = "better" if (difference > 0) == (metric_named(metric).better == "higher") else "worse"
    return Difference(
        metric=metric, score=score, other=others, difference=difference, low=low, high=high, verdict=verdict
    )


def _places(own: pd.Series, table: Table, of_names: bool) -> dict[str, NDArray[np.intp]]:
    """Each value's rows. Many different numbers are cut into bands of about as many rows."""
    names, blank = table.names_in(own).to_numpy(object), np.asarray(cells.blank(own))
    places: dict[Any, Any] = pd.Series(names).groupby(names).indices
    values = None if own.dtype.kind in "Mb" else numbers(own, table, number_style(own, table))
    are_codes = of_names and len(places) > _MOST_NUMBERS
    if values is None or are_codes or blank.all() or np.isnan(values[~blank]).any():
        return dict(sorted(places.items(), key=lambda entry: -len(entry[1])))
    if len(places) <= _MOST_NUMBERS:
        return dict(sorted(places.items(), key=lambda entry: np.nan_to_num(values[entry[1][0]], nan=np.inf)))
    edges = np.quantile(values[~blank], np.arange(1, _BANDS) / _BANDS, method="lower")
    bands, places = np.searchsorted(edges, values), {}
    for band in np.unique(bands[~blank]):
        rows = np.flatnonzero((bands == band) & ~blank)
        ends = names[rows[values[rows].argmin()]], names[rows[values[rows].argmax()]]
        places[" to ".join(dict.fromkeys(ends))] = rows
    return places | ({"": np.flatnonzero(blank)} if blank.any() else {})


def _group(scoring: Scoring, value: str, places: NDArray[np.intp]) -> Group:
    assessor, rows = scoring.assessor, scoring.rows.take(places)
    scores = assessor.scores(rows)
    if math.isfinite(cost := assessor.score(rows, COST) if assessor.costs else math.nan):
        scores[COST] = cost
    units = None if scoring.units is None else scoring.units[places]
    rests = [rows.take(kept) for kept in rests_for_margins(len(places), units, scoring.ordered)]
    told = {assessor.metric, COST, *SCORES["classification" if assessor.classes else "regression"][:2]}
    margins = {
        name: margin_of([assessor.score(rest, name) for rest in rests])
        for name in scores
        if rests and name in told
    }
    if len(assessor.classes) == 2:
        pair = rows.outputs[:, assessor.rule.positive], rows.labels == assessor.rule.positive
    elif assessor.classes:
        pair = rows.outputs.max(1), rows.outputs.argmax(1) == rows.labels
    else:
        pair = rows.outputs[:, 0], rows.labels
    stated, observed = (np.average(one, weights=rows.weights if rows.weights.any() else None) for one in pair)
    margins = {name: margin for name, margin in margins.items() if math.isfinite(margin)}
    return Group(
        value=value, rows=len(places), scores=scores, margins=margins, stated=stated, observed=observed
    )
