import numpy as np
import pytest
import torch
from sklearn import metrics

from ans_tune.scoring.assessment import Assessor, Labelled
from ans_tune.scoring.decision_rule import Rule
from ans_tune.scoring.margins import parts_of
from ans_tune.scoring.predictions import Probabilities, ensemble_size

ASSESSOR = Assessor("accuracy", ["a", "b"], Rule(1, None), [0.5, 0.5])


def groups_right_by_chance(groups, size, seed):
    labels = np.random.default_rng(seed).integers(2, size=groups).repeat(size)
    rows = Labelled(np.tile([0.7, 0.3], (len(labels), 1)), labels, np.ones(len(labels)))
    return rows, np.arange(groups).repeat(size)


def test_the_margin_holds_where_whole_groups_are_right_or_wrong():
    held = []
    for seed in range(40):
        rows, units = groups_right_by_chance(40, 10, seed)
        assessment = ASSESSOR.assess(rows, None, units)
        held.append(abs(assessment.scores["accuracy"] - 0.5) <= assessment.margin)
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize("ordered", [False, True])
def test_under_ten_groups_have_no_margin(ordered):
    margins = [
        ASSESSOR.assess(rows, None, units, ordered=ordered).margin
        for rows, units in (groups_right_by_chance(groups, 20, 0) for groups in (9, 10))
    ]
    assert margins[0] is None
    assert margins[1] > 0.2


def test_in_time_order_a_part_is_a_period():
    assert parts_of(8, 2, np.array([5, 9, 1, 1, 7, 5, 9, 7]), ordered=True).tolist() == [
        0,
        1,
        0,
        0,
        1,
        0,
        1,
        1,
    ]


def test_an_ensemble_is_cut_only_for_a_lead_that_its_groups_bear_out():
    units = np.arange(12).repeat(50)
    first, second = np.full(600, 0.6), np.where(units < 8, 0.35, 0.99)
    ranked = [Probabilities(torch.tensor(np.column_stack([one, 1 - one]))) for one in (first, second)]
    labels = torch.zeros(600, dtype=torch.int64)
    assert (ensemble_size(ranked, labels), ensemble_size(ranked, labels, units)) == (1, 2)


@pytest.mark.parametrize("classes", [2, 3])
def test_rows_of_unknown_classes_are_errors_wherever_a_score_can_count_them(classes):
    labels = np.arange(120) % (classes + 2)
    known, outputs = labels < classes, np.eye(classes)[labels % classes]
    assessor = Assessor("accuracy", [*"abc"[:classes]], Rule(1, None), [1 / classes] * classes)
    found = assessor.assess(Labelled(outputs, labels, np.ones(120)), None)
    share, scores = known.mean(), found.scores
    assert (found.rows, found.unknown_rows, np.sum(found.confusion)) == (120, (~known).sum(), known.sum())
    assert [scores[name] for name in ("accuracy", "balanced_accuracy", "ece", "brier")] == pytest.approx(
        [share, share, 1 - share, 2 * (1 - share)]
    )
    macro = metrics.f1_score(labels, outputs.argmax(1), average="macro")
    assert scores["f1"] == pytest.approx(0.5 if classes == 2 else macro)
    assert sorted(found.without_unknown) == ["auc", "average_precision", "nll"]
    assert [scores[name] for name in ("auc", "nll")] == pytest.approx([1, 0])
