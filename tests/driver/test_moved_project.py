from pathlib import Path

import pytest
from rig.samples import customers

import ans_tune

NETWORK = "from torch import nn\ndef build(shape): return nn.Sequential(nn.Linear(shape[0], 8), nn.ReLU())\n"


@pytest.mark.parametrize(
    ("store", "code", "artifacts"), [("s.db", ".", None), ("runs/s.db", "code", "old/weights")]
)
def test_a_moved_project_resumes_confirms_and_exports(workers, store, code, artifacts):
    workers.work = None
    for folder in ("data", "runs", "code"):
        Path("old", folder).mkdir(parents=True)
    customers().to_csv("old/data/t.csv", index=False)
    Path("old", code, "moved_net.py").write_text(NETWORK)
    study = {"name": "s", "data": "old/data/t.csv", "epochs": 1, "space": {"lr": [0.01, 0.02]}}
    study |= {"model": "moved_net:build", "model_folder": f"old/{code}"}
    ans_tune.run(study, trials=1, storage=f"sqlite:///old/{store}", artifacts=artifacts)

    for old, new, trials in (("old", "new", 2), ("new", "newer", 2)):
        Path(old).rename(new)
        storage = f"sqlite:///{new}/{store}"
        assert ans_tune.export("s", "model", trial=0, storage=storage).task == "classification"
        assert ans_tune.resume("s", trials=trials, storage=storage).counts["COMPLETE"] == 2
        assert not Path(old).exists()
    assert len(ans_tune.confirm("s", top=1, seeds=2, storage=storage).seeds) == 2


def test_another_file_of_the_same_name_is_not_taken_for_the_data(workers):
    workers.work = None
    Path("old").mkdir()
    customers().to_csv("old/t.csv", index=False)
    ans_tune.run({"name": "s", "data": "old/t.csv", "epochs": 1, "trials": 1, "space": {"width": 4}})
    Path("old/t.csv").unlink()
    customers(200).to_csv("t.csv", index=False)
    with pytest.raises(ans_tune.InputError, match="run on something else"):
        ans_tune.export("s", "model")
