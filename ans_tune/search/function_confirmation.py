"""`confirm` for a user's function. It has no unregularised baseline, so the others are set against the best."""

from ans_tune.jobs import Metrics, Params
from ans_tune.records import Confirmation, Contender, Interval, Study
from ans_tune.search.confirmation import Entrant, entrant_of, interval, key_of, scores_by_seed, unseeded
from ans_tune.search.ranking import contenders, ranked, require_best


def choose_entrants(study: Study, top: int) -> tuple[list[Entrant], Entrant]:
    require_best(study)
    finalists: dict[str, Entrant] = {}
    for one in (entrant_of(study, trial) for trial in contenders(study)):
        finalists.setdefault(key_of(one.settings), one)
    chosen = list(finalists.values())[:top]
    return chosen, chosen[0]


def recall(study: Study, stored: list[tuple[Params, Metrics]]) -> Confirmation | None:
    seeds = sorted({int(settings["seed"]) for settings, _ in stored})
    retrained = {key_of(unseeded(settings)) for settings, _ in stored}
    finalists: dict[str, Entrant] = {}
    for one in (entrant_of(study, trial) for trial in ranked(study.trials, study.spec.selection)):
        if (key := key_of(one.settings)) in retrained:
            finalists.setdefault(key, one)
    chosen = list(finalists.values())
    return conclude(study, chosen, chosen[0], seeds, stored) if chosen and len(seeds) > 1 else None


def conclude(
    study: Study,
    finalists: list[Entrant],
    baseline: Entrant,
    seeds: list[int],
    stored: list[tuple[Params, Metrics]],
) -> Confirmation:
    scores_of = scores_by_seed(seeds, stored)

    def contender(entrant: Entrant) -> Contender:
        own, base = scores_of(entrant), scores_of(baseline)
        paired = [
            {name: score - base[seed][name] for name, score in own[seed].items() if name in base[seed]}
            for seed in own
            if seed in base and entrant is not baseline
        ]
        scores, difference = _intervals(study, list(own.values())), _intervals(study, paired)
        verdict = "the study's best" if entrant is baseline else _verdict(study, difference)
        return Contender(entrant.trial, entrant.settings, len(own), scores, difference, verdict)

    best, *rivals = results = list(map(contender, finalists))
    verdict = "".join(f" Trial {one.trial} against it: {one.verdict}." for one in rivals)
    if not best.scores:
        verdict = " Too few of its runs finished to tell more."
    elif all(best.scores[name].low == best.scores[name].high for name in study.spec.objectives):
        verdict += " Its scores were the same on every seed: does the function use trial.seed?"
    verdict = f"The study's best is trial {best.trial}.{verdict}"
    return Confirmation(study.spec.name, None, seeds, 0, results, best, verdict)


def _intervals(study: Study, runs: list[Metrics]) -> dict[str, Interval]:
    """The study's own scores come first."""
    if len(runs) < 2:
        return {}
    names = dict.fromkeys([*study.spec.scores, *(name for name in runs[0] if name != "seconds")])
    return {name: interval([run[name] for run in runs]) for name in names if all(name in run for run in runs)}


def _verdict(study: Study, difference: dict[str, Interval]) -> str:
    if not difference:
        return "too few of the runs finished to tell"
    sides: dict[str, list[str]] = {"better": [], "worse": [], "no measurable difference": []}
    for name, sign in study.spec.signs.items():
        gap = difference[name]
        side = (
            "no measurable difference"
            if gap.low <= 0 <= gap.high
            else "better"
            if sign * gap.mean < 0
            else "worse"
        )
        sides[side].append(study.spec.metric(name).words)
    if not sides["better"] and not sides["worse"]:
        return "no measurable difference"
    return "; ".join(f"{side} in {' and in '.join(names)}" for side, names in sides.items() if names)
