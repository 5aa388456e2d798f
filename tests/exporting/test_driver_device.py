import pytest
import torch

import ans_tune
from ans_tune.exporting.finalists import ModelEvaluator
from ans_tune.inference.ensemble import Ensemble
from ans_tune.scoring.threads import torch_threads

STUDY = {"name": "s", "data": "digits", "epochs": 1, "trials": 1, "space": {"width": 4, "layers": 1}}


@pytest.fixture
def full_gpus(workers, monkeypatch):
    """Returns a function that runs a study, and then makes two GPUs appear which look idle but hold nothing."""
    asked = []

    def move(ensemble, device):
        asked.append(str(device))
        if str(device) != "cpu":
            raise torch.OutOfMemoryError
        return ensemble

    def run(**keys):
        workers.work = None
        ans_tune.run(STUDY | keys)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (10, 10))
        monkeypatch.setattr("ans_tune.training.device.gpu_fault", lambda _: None)
        monkeypatch.setattr(Ensemble, "to", move)
        return asked

    return run


@pytest.mark.parametrize(("keys", "devices"), [({"gpus_per_worker": 0}, ["cpu"]), ({}, ["cuda:1", "cpu"])])
def test_an_export_ends_on_the_cpu_if_it_may_not_or_cannot_use_a_gpu(full_gpus, keys, devices):
    asked = full_gpus(**keys)
    assert ans_tune.export("s", "model").description["scores"]["validation"]["nll"] > 0
    assert asked == devices


@pytest.mark.parametrize(("keys", "threads"), [({}, 1), ({"cpus_per_worker": 2}, 2)])
def test_runs_are_scored_on_no_more_threads_than_a_worker_has(workers, monkeypatch, keys, threads):
    seen, unscaled = set(), Ensemble.unscaled
    monkeypatch.setattr(
        Ensemble, "unscaled", lambda *given: seen.add(torch.get_num_threads()) or unscaled(*given)
    )
    workers.work = None
    ans_tune.run(STUDY | keys)
    # The stand-in workers set this process's threads.
    monkeypatch.setattr(ModelEvaluator, "test_scores", torch_threads(3)(ModelEvaluator.test_scores))
    ans_tune.confirm("s", seeds=2)
    assert seen == {threads}
