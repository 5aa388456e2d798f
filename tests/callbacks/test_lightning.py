import runpy
import subprocess
import sys
from pathlib import Path

import lightning
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import ans_tune

pytestmark = pytest.mark.filterwarnings("ignore")
INPUTS = torch.linspace(-2, 2, 48)[:, None]
ROWS = TensorDataset(INPUTS, INPUTS.square())
LOSS = {"val_loss": "minimize"}
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


class Module(lightning.LightningModule):
    """Its first layer is frozen until the second epoch, and it keeps what it logs."""

    def __init__(self, lr, plateau=False):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Dropout(0.1), nn.Linear(8, 1))
        self.layers[0].requires_grad_(False)
        self.lr, self.plateau, self.curve = lr, plateau, []

    def on_train_epoch_start(self):
        if self.current_epoch == 1:
            self.requires_grad_(True)

    def training_step(self, batch):
        return nn.functional.mse_loss(self.layers(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("val_loss", self.training_step(batch))

    def test_step(self, batch):
        self.log_dict({"test_loss": 7.0, "val_loss": 8.0})

    def on_train_epoch_end(self):
        rate = torch.tensor(self.optimizers().param_groups[0]["lr"])
        self.log("rate", rate)
        self.curve.append((float(self.trainer.callback_metrics.get("val_loss", 0)), float(rate)))

    def configure_optimizers(self):
        optimizer, kinds = torch.optim.Adam(self.parameters(), self.lr), torch.optim.lr_scheduler
        if self.plateau:
            scheduler = kinds.ReduceLROnPlateau(optimizer, factor=0.7, patience=0, threshold=0.9)
        else:
            scheduler = kinds.CosineAnnealingLR(optimizer, 6)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "monitor": "val_loss"}}


def fit(lr, callbacks=(), *, plateau=False, own_generator=False, **options):
    module, generator = Module(lr, plateau), torch.Generator().manual_seed(1) if own_generator else None
    trainer = lightning.Trainer(callbacks=list(callbacks), **QUIET | {"max_epochs": 6} | options)
    trainer.fit(module, DataLoader(ROWS, 16, shuffle=True, generator=generator), DataLoader(ROWS, 48))
    return module, trainer


@pytest.mark.parametrize(
    ("rests", "options"), [(False, {}), (True, {}), (True, {"plateau": True, "own_generator": True})]
)
def test_every_curve_and_the_export_are_those_of_a_run_by_hand(tune, rests, options):
    def train(trial):
        Path(f"seed-{trial.number}").write_text(str(trial.seed))
        with Path("calls").open("a") as calls:
            calls.write(f"{trial.number}\n")
        fit(trial.params["lr"], [ans_tune.LightningCallback(trial)], **options)

    trials = tune(train, LOSS, rests=rests)
    assert {trial.state for trial in trials} == {"COMPLETE", "PRUNED"}
    assert (len(Path("calls").read_text().split()) > 3) == rests
    assert not [notice for notice in tune.notices if "again" in notice]
    best, folder = ans_tune.status("s").best, ans_tune.export("s", "best")
    for trial in trials:
        torch.manual_seed(int(Path(f"seed-{trial.number}").read_text()))
        module, _ = fit(trial.params["lr"], **options)
        assert [(point["val_loss"], point["rate"]) for point in trial.curve] == module.curve[: trial.epochs]
        if trial.number == best.number:
            exported = safetensors.torch.load_file(folder / "model.safetensors")
            torch.testing.assert_close(exported, dict(module.state_dict()), rtol=0, atol=0)
    assert (best.epochs, list(Path().rglob("last.ckpt"))) == (6, [])


@pytest.mark.parametrize(
    ("options", "scored"), [({"check_val_every_n_epoch": 4}, [4, 6]), ({"max_steps": 7}, [1, 2, 3])]
)
def test_only_validated_epochs_and_the_last_have_a_score_and_a_later_test_replaces_none(
    tune, options, scored
):
    def train(trial):
        trial.report(size=99)
        module, trainer = fit(0.05, [ans_tune.LightningCallback(trial)], **options)
        trainer.test(module, DataLoader(ROWS, 48), verbose=False)

    (trial,) = tune(train, LOSS, space={"lr": 0.05}, pruning=False)
    assert [point["epoch"] for point in trial.curve if "val_loss" in point] == scored
    assert trial.metrics["size"] == 99
    assert trial.metrics["test_loss"] == 7 > trial.metrics["val_loss"]


@pytest.mark.parametrize(
    ("options", "epochs"), [({"max_epochs": 9}, 6), ({"max_epochs": 4}, 4), ({"stop": 1}, 2)]
)
def test_a_trial_ends_with_the_study_s_epochs_or_sooner_with_the_trainer(tune, options, epochs):
    def train(trial):
        stopping = [lightning.pytorch.callbacks.EarlyStopping("val_loss", min_delta=9, patience=1)]
        callbacks = [ans_tune.LightningCallback(trial), *stopping * ("stop" in options)]
        fit(0.05, callbacks, max_epochs=options.get("max_epochs", 6))

    (trial,) = tune(train, LOSS, space={"lr": 0.05}, pruning=False)
    assert (trial.state, trial.epochs) == ("COMPLETE", epochs)
    assert any("plans 9 epochs" in notice for notice in tune.notices) == (epochs == 6)


def test_the_example_runs(workers, monkeypatch, capsys):
    example = Path(__file__).parents[2] / "examples/lightning_module.py"
    monkeypatch.setattr(sys, "argv", [str(example), "1"])
    runpy.run_path(str(example), run_name="__main__")
    (trial,) = ans_tune.trials("lightning")
    assert trial.metrics["val_acc"] > 0.5 and trial.metrics["latency_ms"] > 0


@pytest.mark.processes
def test_naming_a_callback_imports_no_library():
    names = "ans_tune.LightningCallback, ans_tune.TransformersCallback"
    code = (
        f"import sys, ans_tune; {names}; print({{'lightning', 'transformers', 'torch'}} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
