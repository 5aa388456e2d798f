"""Every figure of a study. The report, the dashboard and `figures` all show these."""

import re
from dataclasses import dataclass
from functools import cached_property

from plotly.graph_objects import Figure

from ans_tune.model_facts import StoredModel
from ans_tune.records import Confirmation, Inspection, Status, Study
from ans_tune.reports.figures.curves import draw_curves, trials_to_draw
from ans_tune.reports.figures.front import Front, draw_front
from ans_tune.reports.figures.heatmap import draw_heatmap
from ans_tune.reports.figures.importance import draw_importance
from ans_tune.reports.figures.methods import draw_layers, draw_tasks
from ans_tune.reports.figures.models import draw_confirmation, draw_fit, draw_reliability
from ans_tune.reports.figures.shipped import draw_shipped
from ans_tune.reports.findings.importance import Importance, measure_importance
from ans_tune.reports.findings.map_choice import MapPair, choose_maps
from ans_tune.reports.findings.scores import reported_metrics
from ans_tune.reports.findings.summary import Findings

_MOST_CURVE_FIGURES = 12
_TRAINING = {"classification": "train_accuracy", "regression": "train_rmse"}


@dataclass(frozen=True)
class StudyFigures:
    """A part that the study lacks is empty. `obstacle` says why there is no `inspection` of its best trial."""

    study: Study
    confirmation: Confirmation | None = None
    inspection: Inspection | None = None
    obstacle: str | None = None
    model: StoredModel | None = None
    status: Status | None = None

    @cached_property
    def findings(self) -> Findings:
        return Findings(self.study)

    @property
    def confirms_best(self) -> bool:
        return bool(self.confirmation and not self.confirmation.withdrawn)

    @cached_property
    def shipped(self) -> dict[str, Figure]:
        return draw_shipped(self.model.facts) if self.model else {}

    @cached_property
    def front(self) -> Front | None:
        return draw_front(self.findings)

    @cached_property
    def maps(self) -> list[MapPair]:
        return choose_maps(self.study)

    @cached_property
    def curves(self) -> dict[str, Figure]:
        """By metric: the two headline scores, the likelihood, and then those of the training rows."""
        trials = trials_to_draw(self.findings)
        if not self.findings.workload.known_metrics:
            metrics = [name for name in reported_metrics(self.study) if name != "seconds"][
                :_MOST_CURVE_FIGURES
            ]
            trials = trials if any(len(trial.curve) > 1 for trial in trials) else []
        else:
            metrics = [*self.study.spec.scores[:3], _TRAINING[self.study.data.task], "train_loss"]
        recorded = {name for trial in trials for entry in trial.curve for name in entry}
        return {name: draw_curves(self.findings, trials, name) for name in metrics if name in recorded}

    @cached_property
    def importance(self) -> Importance | None:
        return measure_importance(self.findings)

    def confirmed(self) -> list[Figure]:
        spec, confirmation = self.study.spec, self.confirmation
        return [
            draw_confirmation(spec, confirmation, name) for name in self.findings.headline if confirmation
        ]

    def reliability(self) -> list[Figure]:
        if not self.inspection:
            return []
        stages = {"Before scaling": self.inspection.before, "After scaling": self.inspection.after}
        return [draw_reliability(one, title, self.study.spec.scores[1]) for title, one in stages.items()]

    def fit(self) -> list[Figure]:
        return [draw_fit(self.inspection.fit)] if self.inspection and self.inspection.fit else []

    def importances(self) -> list[Figure]:
        return (
            [draw_importance(self.importance, self.study.spec.search_space.table)] if self.importance else []
        )

    def layers(self, method: str) -> list[Figure]:
        return draw_layers(self.findings, method)

    def tasks(self) -> list[Figure]:
        return draw_tasks(self.findings)

    def heatmaps_and_curves(self) -> dict[str, Figure]:
        maps = (heatmap for pair in self.maps for heatmap in (pair.fit, pair.calibration) if heatmap)
        figures = {f"heatmap-{one.x}-{one.y}-{one.metric}": draw_heatmap(one) for one in maps}
        return figures | {f"curves-{metric}": figure for metric, figure in self.curves.items()}

    def by_name(self) -> dict[str, Figure]:
        """The names are public, and serve as file names."""
        groups = [
            (["front"], [self.front.figure] if self.front else []),
            ([f"confirm-{name}" for name in self.findings.headline], self.confirmed()),
            (["reliability-before", "reliability-after"], self.reliability()),
            (["fit"], self.fit()),
            (["importance"], self.importances()),
            (["depth-layers", "depth-epochs"], self.layers("depth")),
            (["gates-layers", "gates-epochs"], self.layers("ans")),
            (["tasks", "forgetting"], self.tasks()),
        ]
        named = {name: figure for names, own in groups for name, figure in zip(names, own, strict=False)}
        figures = {f"model-{key}": figure for key, figure in self.shipped.items()}
        figures |= named | self.heatmaps_and_curves()
        # A user's metric may be named val/loss.
        return {re.sub(r"[^\w.-]", "_", name): figure for name, figure in figures.items()}
