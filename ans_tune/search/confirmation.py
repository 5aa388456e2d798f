"""Which trials `confirm` retrains, on which seeds, and what their scores allow one to say."""

import hashlib
import itertools
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ans_tune.catalog.families import is_network
from ans_tune.catalog.settings import SETTINGS, applies, is_unregularised, unregularised
from ans_tune.jobs import Metrics, Params, Value
from ans_tune.records import Confirmation, Contender, Interval, Study, Trial
from ans_tune.scoring.margins import PARTS, margin_of
from ans_tune.search.pruning import forecast
from ans_tune.search.ranking import (
    best_trial,
    contenders,
    describe_breaches,
    headline_of,
    ranked,
    require_best,
)
from ans_tune.spec.space import Space

_SEED_STREAM = 0xC0F
# Beside a run's scores are stored the number of parts of the test rows, and each score without each part.
_PARTS, _WITHOUT = "parts", " without part "


class Entrant(NamedTuple):
    """`settings` are whole but for the seed. `trial` is None for a baseline that the study never tried."""

    trial: int | None
    settings: Params

    def seeded(self, seed: int) -> Params:
        return self.settings | {"seed": seed}


class Basis(NamedTuple):
    """What a verdict rests on. The first of the `finalists` was the study's best."""

    finalists: list[Entrant]
    baseline: Entrant
    seeds: list[int]


def key_of(settings: Params) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def with_parts(scores: Metrics, without_parts: list[Metrics]) -> Metrics:
    """What is stored of a run on the test rows."""
    stored = scores | {_PARTS: len(without_parts)}
    for part, own in enumerate(without_parts):
        stored |= {f"{name}{_WITHOUT}{part}": own[name] for name in scores if name in own}
    return stored


def fresh_seeds(study: Study, count: int) -> list[int]:
    """No trial has had them. Asking for more keeps the first."""
    used = {study.spec.search_space.settings(trial.params)["seed"] for trial in study.trials}
    drawn = (
        np.random.SeedSequence([study.spec.seed, _SEED_STREAM, i]).generate_state(1)
        for i in itertools.count()
    )
    return list(itertools.islice((seed for (state,) in drawn if (seed := int(state)) not in used), count))


def choose_entrants(study: Study, top: int, *, per_method: bool = False) -> tuple[list[Entrant], Entrant]:
    """The best settings, each once however many seeds it had, and the baseline.

    `per_method` enters the best of each method, as a study that gave each an equal budget always does.
    """
    require_best(study)
    finalists: dict[str, Entrant] = {}
    # Asked for each method, even one whose trials all miss the caps is heard.
    trials = contenders(study, capped=not per_method)
    per_method = per_method or study.spec.equal_budget
    for trial in trials:
        one = entrant_of(study, trial)
        finalists.setdefault(study.spec.method_of(trial.params) if per_method else key_of(one.settings), one)
    chosen = list(finalists.values())[: None if per_method else top]
    return chosen, _baselines(study, chosen[0])[0]


def recall(
    study: Study, stored: list[tuple[Params, Metrics]], basis: Basis | None = None
) -> Confirmation | None:
    """What the last `confirm` found. Its verdict is withdrawn once the study has another best setting or baseline."""
    # Earlier releases scored the runs of a study without test rows on the rows that chose its trials.
    if not (stored or basis) or (study.spec.workload.has_test_rows and not study.data.test_rows):
        return None
    if not (basis := basis or _basis_of_runs(study, stored)):
        return None
    change = "the study no longer has a best trial"
    if best := best_trial(study.trials, study.spec.selection):
        winner = entrant_of(study, best)
        baseline = _baselines(study, winner)[0]
        if winner.settings != basis.finalists[0].settings:
            change = f"trial {best.number} is now the best"
        elif baseline.settings != basis.baseline.settings:
            change = (
                f"the baseline is now {'another' if baseline.trial is None else f'trial {baseline.trial}'}"
            )
        else:  # Another seed's trial may stand for the same setting by now.
            return conclude(study, [winner, *basis.finalists[1:]], baseline, basis.seeds, stored)
    earlier = conclude(study, *basis, stored)
    return replace(
        earlier,
        finalists=[replace(one, difference={}, verdict="withdrawn") for one in earlier.finalists],
        verdict=f"The verdict of an earlier confirmation is withdrawn, since {change}.",
        withdrawn=True,
    )


def _basis_of_runs(study: Study, stored: list[tuple[Params, Metrics]]) -> Basis | None:
    """Earlier releases stored only the runs, perhaps of several calls. So does a first `confirm` that is stopped."""
    seeds = sorted({int(settings["seed"]) for settings, _ in stored})
    retrained = {key_of(unseeded(settings)): unseeded(settings) for settings, _ in stored}
    by_key: dict[str, Entrant] = {}
    for one in (entrant_of(study, trial) for trial in contenders(study, capped=False)):
        if (key := key_of(one.settings)) in retrained:
            by_key.setdefault(key, one)
    if len(seeds) < 2 or not (finalists := list(by_key.values())):
        return None
    earlier = (Entrant(None, settings) for settings in retrained.values() if is_unregularised(settings))
    candidates = itertools.chain(_baselines(study, finalists[0]), earlier)
    baseline = next((one for one in candidates if key_of(one.settings) in retrained), None)
    return baseline and Basis(finalists, baseline, seeds)


def conclude(
    study: Study,
    finalists: list[Entrant],
    baseline: Entrant,
    seeds: list[int],
    stored: list[tuple[Params, Metrics]],
) -> Confirmation:
    """`stored` are the settings and test scores of the runs. One that is missing has failed."""
    workload, runs = study.spec.workload, {key_of(settings): scores for settings, scores in stored}

    def scores_of(one: Entrant) -> dict[int, Metrics]:
        return {seed: runs[key] for seed in seeds if (key := key_of(one.seeded(seed))) in runs}

    def paired(one: Entrant) -> list[Metrics]:
        own, base = scores_of(one), scores_of(baseline)
        return [
            {name: score - base[seed][name] for name, score in own[seed].items() if name in base[seed]}
            for seed in own
            if seed in base
        ]

    def contender(one: Entrant) -> Contender:
        own, is_baseline = list(scores_of(one).values()), one.settings == baseline.settings
        difference = {} if is_baseline else _differences(study, paired(one))
        verdict = workload.words.baseline if is_baseline else _verdict(study, difference)
        if difference and workload.has_test_rows and any(run.get(_PARTS) == 0 for run in own):
            verdict = "the test rows hold too few independent rows, groups or times to tell"
        return Contender(one.trial, one.settings, len(own), _intervals(study, own), difference, verdict)

    results, reference = list(map(contender, finalists)), contender(baseline)
    verdict = (
        _against_baseline(results, baseline) if workload.has_baseline else _against_the_best(study, results)
    )
    verdict += "".join(_breaches_on_fresh_seeds(study, one) for one in results)
    compared = (paired(one) for one, result in zip(finalists, results, strict=True) if result.difference)
    covered = all(any(_WITHOUT in name for run in pairs for name in run) for pairs in compared)
    return Confirmation(
        study.spec.name, study.data.task, seeds, study.data.test_rows, results, reference, verdict, covered
    )


def _breaches_on_fresh_seeds(study: Study, finalist: Contender) -> str:
    """A trial may have met a constraint by luck."""
    means = {name: score.mean for name, score in finalist.scores.items()}
    measured = {name: bound for name, bound in study.spec.constraints.items() if name in means}
    broken = describe_breaches(measured, means, study.spec)
    return broken and f" On average, the fresh runs of trial {finalist.trial} break a constraint: {broken}."


def _against_baseline(results: list[Contender], baseline: Entrant) -> str:
    best, against = results[0], "the unregularised baseline"
    if best.settings != baseline.settings:
        return f"Trial {best.trial} ({best.settings['method']}) against {against}: {best.verdict}."
    rivals = "".join(f" Trial {one.trial} ({one.settings['method']}): {one.verdict}." for one in results[1:])
    return f"The study's best, trial {best.trial}, is itself {against}.{rivals}"


def _against_the_best(study: Study, results: list[Contender]) -> str:
    best, *rivals = results
    verdict = "".join(f" Trial {one.trial} against it: {one.verdict}." for one in rivals)
    if not best.scores:
        verdict = " Too few of its runs finished to tell more."
    elif all(best.scores[name].low == best.scores[name].high for name in study.spec.objectives):
        verdict += f" Its scores were the same on every seed: {study.spec.workload.words.same_on_every_seed}"
    return f"The study's best is trial {best.trial}.{verdict}"


def interval(values: Sequence[float]) -> Interval:
    """The mean, with Student's 95% interval."""
    from scipy.special import stdtrit

    mean = min(max(statistics.fmean(values), min(values)), max(values))
    margin = float(stdtrit(len(values) - 1, 0.975)) * statistics.stdev(values) / math.sqrt(len(values))
    return Interval(mean, mean - margin, mean + margin)


def _baselines(study: Study, winner: Entrant) -> list[Entrant]:
    """In order of preference: the study's unregularised trials, and then the winner without its regulariser."""
    if not study.spec.workload.has_baseline:
        return [winner]
    space = study.spec.search_space
    plain = [t for t in study.trials if t.metrics and is_unregularised(space.settings(t.params))]
    pruned = sorted((t for t in plain if t.state == "PRUNED"), key=lambda t: (-t.epochs, forecast(t.metrics)))
    tried = [entrant_of(study, trial) for trial in (*ranked(plain, study.spec.selection), *pruned)]
    network = winner.settings if is_network(winner.settings) else _usual_network(space)
    return [*tried, Entrant(None, {"layers": _usual_layers(space)} | unregularised(network))]


def _usual_network(space: Space) -> Params:
    """For a winner that is none: what the study fixes, and otherwise the defaults."""
    usual = {name: one.default for name, one in SETTINGS.items()} | space.fixed
    usual |= {name: one.spell() for name, one in space.dimensions.items() if one.size == 1}
    kept = {name: one for name, one in usual.items() if applies(name, "none", usual["optimizer"])}
    return unseeded(kept)


def _usual_layers(space: Space) -> Value:
    """For a winner that inferred its depth: of the layers that the study allows, the nearest to the default."""
    if "layers" not in space.dimensions:
        return space.fixed["layers"]
    default = int(SETTINGS["layers"].default)
    return min(space.dimensions["layers"].values or (), key=lambda layers: abs(int(layers) - default))


def entrant_of(study: Study, trial: Trial) -> Entrant:
    return Entrant(trial.number, unseeded(study.spec.search_space.settings(trial.params)))


def unseeded(settings: Params) -> Params:
    return {name: value for name, value in settings.items() if name != "seed"}


def _intervals(study: Study, runs: list[Metrics]) -> dict[str, Interval]:
    """Of the scores that every run has. Where only the runs name their scores, the objectives come first."""
    if len(runs) < 2:
        return {}
    names = dict.fromkeys([*(() if study.spec.workload.known_metrics else study.spec.scores), *runs[0]])
    shared = [name for name in names if all(name in run for run in runs)]
    if study.spec.workload.has_test_rows:
        shared = [name for name in shared if name != _PARTS and _WITHOUT not in name]
    timed = "seconds" in (*study.spec.scores, *study.spec.constraints)
    return {name: interval([run[name] for run in runs]) for name in shared if timed or name != "seconds"}


def _differences(study: Study, paired: list[Metrics]) -> dict[str, Interval]:
    """Each interval covers the seeds and, where the runs have parts, the luck of the test rows too."""
    result = _intervals(study, paired)
    for name, (mean, high) in [(name, (one.mean, one.high)) for name, one in result.items()]:
        keys = [f"{name}{_WITHOUT}{part}" for part in range(PARTS)]
        if runs := [[run[key] for key in keys] for run in paired if keys[0] in run]:
            margin = math.hypot(high - mean, margin_of(np.mean(runs, 0)))
            result[name] = Interval(mean, mean - margin, mean + margin)
    return result


def _judged_scores(study: Study) -> list[tuple[str, str, int]]:
    """Each score that a verdict speaks of: its name, its words, and the sign that makes less better."""
    spec = study.spec
    signs = spec.signs_of(headline_of(spec))
    judged = [(name, spec.metric(name).words, sign) for name, sign in signs.items()]
    if spec.workload.has_test_rows:
        name = spec.headline[1]
        judged.append((f"{name}_scaled", f"{spec.metric(name).words} after scaling", signs[name]))
    return judged


def _verdict(study: Study, difference: dict[str, Interval]) -> str:
    if not difference:
        return "too few of the runs finished to tell"
    rows = study.data.test_rows
    sides: dict[str, list[str]] = defaultdict(list)  # The deciding score's side comes first.
    for name, spelled, sign in (one for one in _judged_scores(study) if one[0] in difference):
        mean, low, high = difference[name].mean, difference[name].low, difference[name].high
        # Seeds that all differ by the same single row have no spread, and still prove nothing.
        one_row = name == "accuracy" and rows > 0 and abs(mean) * rows < 1.001
        better = sign * mean < 0
        sides[
            "no measurable difference" if low <= 0 <= high or one_row else "better" if better else "worse"
        ].append(spelled)
    if not sides.keys() & {"better", "worse"}:
        return "no measurable difference"
    return "; ".join(f"{side} in {' and in '.join(names)}" for side, names in sides.items())
