import pytest
import torch


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_cnn_study_of_all_four_methods_runs_on_a_gpu_through_ray(command):
    space = {"method": ["none", "dropout", "ans", "depth"], "width": 32, "seed": [0, 1]}
    study = command.write("s", data="digits", model="cnn", search="grid", epochs=12, space=space)
    assert "note:" not in command("run", study, "--workers", 1).err  # No fast path was given up.
    assert all(trial.metrics["accuracy"] > 0.9 for trial in command.trials("s"))
    (job,) = command.events("start")
    assert len(job["trials"]) == 8 and job["gpus"]
