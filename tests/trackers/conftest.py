import os

import pytest


@pytest.fixture(autouse=True)
def local_trackers(sqlite, tmp_path, monkeypatch):
    """No test reaches a service, whatever this machine is signed in to."""
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "WANDB_", "TENSORBOARD_"))]:
        monkeypatch.delenv(name)
    variables = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_MODE": "offline",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "NO_PROXY": "127.0.0.1",
    }
    variables |= {f"WANDB_{kind}_DIR": str(tmp_path / "home") for kind in ("CONFIG", "CACHE", "DATA")}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
