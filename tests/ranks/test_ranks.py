"""A function in two real processes, with gloo and without Ray. Starting them takes seconds, so tests share studies."""

import os
import sys
from pathlib import Path

import psutil
import pytest
import safetensors.torch
import torch
import torch.distributed as distributed

import ans_tune
from ans_tune.functions import state
from ans_tune.ranks import checkpoints
from ans_tune.ranks.rank import placement

STUDY = {"name": "s", "processes": 2, "objectives": {"score": "maximize"}, "search": "grid", "epochs": 4}


@pytest.fixture
def run(workers, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(function, **keys):
        ans_tune.run(STUDY | {"function": function} | keys)
        return ans_tune.trials("s")

    return run


def scores(trial):
    return [entry["score"] for entry in trial.curve]


def test_each_rank_goes_on_from_its_own_state_or_all_start_again(run):
    class Fragile(dict):
        def state_dict(self):
            return {}

        def load_state_dict(self, _):
            if self["breaks"]:
                raise ValueError("no")

    def train(trial):
        torch.manual_seed(trial.rank)
        walk, fragile = torch.zeros(1), Fragile(breaks=trial.params["x"] == 30 and trial.rank == 1)
        for epoch in trial.epochs(walk=walk, fragile=fragile):
            print(f"rank {trial.rank} of {trial.world_size} in epoch {epoch}")
            with (trial.folder / str(trial.rank)).open("a") as file:
                file.write(str(epoch))
            total = walk.add_(torch.rand(1)).clone()
            distributed.all_reduce(total)
            trial.report(score=trial.params["x"] + total if trial.rank == 0 else float("nan"))

    pruning = {"scheduler": "promotion", "first_epoch": 2, "factor": 2}
    trials = run(train, space={"x": [0, 10, 20, 30]}, pruning=pruning)
    walks = [torch.rand(4, generator=torch.Generator().manual_seed(rank)).cumsum(0) for rank in (0, 1)]
    assert [trial.epochs for trial in trials] == [2, 2, 4, 4]
    for trial in trials:
        assert scores(trial) == pytest.approx((trial.params["x"] + sum(walks))[: trial.epochs].tolist())
    repeats = [ans_tune.logs("s", number).count("rank 1 of 2 in epoch 1") for number in (2, 3)]
    assert repeats == [1, 2]
    ans_tune.export("s", "best")
    assert [file.read_text() for rank in "01" for file in Path("best").rglob(rank)] == ["1234", "1234"]
    (walk,) = safetensors.torch.load_file("best/walk.safetensors").values()
    assert walk.item() == pytest.approx(walks[0][-1].item())


def test_ranks_end_together_however_one_of_them_ends(run):
    def train(trial):
        kind, rank = trial.params["kind"], trial.rank
        Path(f"pid-{os.getpid()}").touch()
        try:
            for epoch in range(1, 5):
                if (kind, rank, epoch) == ("raises", 1, 2):
                    raise KeyError("no such layer")
                if (kind, rank, epoch) == ("returns", 1, 2):
                    return
                distributed.barrier()
                Path(f"{kind}-{rank}").write_text(f"{epoch} {torch.get_num_threads()}")
                if kind != "rank 0 reports" or rank == 0:
                    trial.report(score=-trial.number if kind == "pruned" else 1 + trial.number, epoch=epoch)
        finally:
            distributed.destroy_process_group()

    kinds = ["works", "rank 0 reports", "pruned", "raises", "returns"]
    works, alone, pruned, raises, returns = run(
        train,
        space={"kind": kinds},
        pruning={"first_epoch": 2, "factor": 2},
        cpus_per_worker=4,
        checkpoint_every=0,
    )
    assert [(trial.state, trial.epochs) for trial in (works, alone, pruned)] == [
        ("COMPLETE", 4),
        ("COMPLETE", 4),
        ("PRUNED", 2),
    ]
    assert Path("pruned-0").read_text() == Path("pruned-1").read_text() == "2 2"
    assert raises.reason.startswith("rank 1: KeyError: 'no such layer'\nTraceback")
    assert "ans_tune" not in raises.reason
    assert returns.reason.startswith("rank 0 waited for rank 1, which had ended: ")
    pids = [int(file.name[4:]) for file in Path().glob("pid-*")]
    assert len(pids) == 4 and not any(map(psutil.pid_exists, pids))


def test_a_checkpoint_holds_only_what_differs_between_ranks():
    weights = torch.rand(10_000)
    own = [state.dump({"weights": weights, "seen": torch.tensor(rank), "rank": rank}) for rank in range(3)]
    whole = checkpoints.joined(own[0], own[1:])
    assert len(whole) < 1.1 * len(own[0])
    for rank, content in enumerate([whole, checkpoints.of_rank(whole, 1), checkpoints.of_rank(whole, 2)]):
        saved = state.load(content)
        assert saved["seen"] == saved["rank"] == rank and torch.equal(saved["weights"], weights)
    assert checkpoints.holds_all(whole, 3)
    assert not checkpoints.holds_all(checkpoints.joined(own[0], [own[1], None]), 3)


@pytest.mark.parametrize(
    ("gpus", "devices", "backend"),
    [
        (0, "cpu cpu", "gloo"),
        (1, "cuda:0 cuda:0", "gloo"),
        (2, "cuda:0 cuda:1", "nccl"),
        (4, "cuda:0 cuda:2", "nccl"),
    ],
)
def test_ranks_divide_their_workers_gpus(gpus, devices, backend):
    assert [placement(rank, 2, gpus) for rank in (0, 1)] == [
        (torch.device(one), backend) for one in devices.split()
    ]
