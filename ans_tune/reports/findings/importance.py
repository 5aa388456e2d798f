"""Which settings set the best trials apart, by Optuna's PED-ANOVA."""

import math
from typing import NamedTuple

import optuna
from optuna.importance import PedAnovaImportanceEvaluator

from ans_tune.reports.findings.summary import Findings
from ans_tune.search.sampling import quiet_optuna
from ans_tune.spec.distributions import distributions_of

_LEAST_TRIALS, _MOST_TRIALS = 12, 1000
_BEST_SHARE = 0.25


class Importance(NamedTuple):
    """`shares` are by score and then by setting, from `trials` trials at `epoch`."""

    shares: dict[str, dict[str, float]]
    trials: int
    epoch: int


def measure_importance(findings: Findings) -> Importance | None:
    """Scores of one epoch are compared: the last, or the first rung, which pruned trials have reached too."""
    spec, names = findings.study.spec, [name for name in findings.varying if name != "seed"]
    epoch = min([spec.epochs, *spec.rungs])
    if not any(trial.epochs > 1 for trial in findings.ranking):  # A function with no loop of epochs.
        epoch = 1
    scored = [
        (trial, entry)
        for trial in findings.ranking
        for entry in trial.curve[:epoch]
        if entry["epoch"] == epoch and all(name in entry for name in spec.headline)
    ]
    scored = scored[:: math.ceil(len(scored) / _MOST_TRIALS) or 1]
    if len(scored) < _LEAST_TRIALS or len(names) < 2:
        return None
    distributions, shares = distributions_of(spec.search_space), {}
    with quiet_optuna():
        for metric in spec.headline:
            study = optuna.create_study()
            for trial, entry in scored:
                params = {name: trial.params[name] for name in names if name in trial.params}
                own = {name: distributions[name] for name in params}
                value = -entry[metric] if spec.metric(metric).better == "higher" else entry[metric]
                study.add_trial(optuna.create_trial(params=params, distributions=own, value=value))
            evaluator = PedAnovaImportanceEvaluator(target_quantile=_BEST_SHARE)
            shares[metric] = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return Importance(shares, len(scored), epoch)
