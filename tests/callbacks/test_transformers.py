import runpy
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers

import ans_tune

pytestmark = pytest.mark.filterwarnings("ignore")
WORDS = torch.randint(20, (24, 5), generator=torch.Generator().manual_seed(0))
ROWS = [{"input_ids": words, "labels": int(words[0] >= 10)} for words in WORDS]
LOSS = {"eval_loss": "minimize"}


def trainer_of(lr, callbacks=(), **options):
    transformers.set_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=20, **sizes))
    usual = {"num_train_epochs": 6, "eval_strategy": "epoch", "save_strategy": "no", "logging_steps": 4}
    arguments = transformers.TrainingArguments(
        "out",
        learning_rate=lr,
        per_device_train_batch_size=8,
        disable_tqdm=True,
        use_cpu=True,
        **usual | options,
    )
    return transformers.Trainer(
        model, arguments, train_dataset=ROWS, eval_dataset=ROWS, callbacks=[*callbacks]
    )


def logged(entries, name):
    return [entry[name] for entry in entries if name in entry]


@pytest.mark.parametrize(
    ("rests", "options"),
    [(False, {}), (True, {}), (True, {"eval_strategy": "steps", "eval_steps": 2, "num_train_epochs": 4})],
)
def test_every_curve_and_the_export_are_those_of_a_run_by_hand(tune, rests, options):
    def train(trial):
        with Path("calls").open("a") as calls:
            calls.write(f"{trial.number}\n")
        trainer_of(trial.params["lr"], [ans_tune.TransformersCallback(trial)], **options).train()

    trials = tune(train, LOSS, rests=rests)
    assert {trial.state for trial in trials} == {"COMPLETE", "PRUNED"}
    assert (len(Path("calls").read_text().split()) > 3) == rests
    assert not [notice for notice in tune.notices if "again" in notice]
    best, folder = ans_tune.status("s").best, ans_tune.export("s", "best")
    for trial in trials:
        (by_hand := trainer_of(trial.params["lr"], **options)).train()
        for name in ("loss", "learning_rate"):
            ours = logged(trial.curve, name)
            assert ours == logged(by_hand.state.log_history, name)[: len(ours)]
        assert (
            logged(trial.curve, "eval_loss") == logged(by_hand.state.log_history, "eval_loss")[: trial.epochs]
        )
        if trial.number == best.number:
            assert trial.metrics["loss"] == logged(by_hand.state.log_history, "loss")[-1]
            assert trial.metrics["train_loss"] == pytest.approx(
                *logged(by_hand.state.log_history, "train_loss")
            )
            exported = safetensors.torch.load_file(folder / "model.safetensors")
            torch.testing.assert_close(exported, dict(by_hand.model.state_dict()), rtol=0, atol=0)
    assert (best.epochs, list(Path().rglob("checkpoint-*"))) == (6, [])


def test_the_best_model_is_the_trial_s_own_and_gives_its_score_which_no_later_evaluation_replaces(tune):
    best_first = {"load_best_model_at_end": True, "save_strategy": "epoch", "greater_is_better": True}

    def train(trial):
        trainer = trainer_of(trial.params["lr"], [ans_tune.TransformersCallback(trial)], **best_first)
        trainer.train()
        trial.report(of_the_weights=trainer.evaluate(metric_key_prefix="again")["again_loss"])
        trainer.evaluate(ROWS[:3])

    complete = [trial for trial in tune(train, LOSS, rests=True) if trial.state == "COMPLETE"]
    assert complete
    for trial in complete:
        assert trial.metrics["eval_loss"] == trial.metrics["of_the_weights"] == trial.metrics["again_loss"]
        assert trial.metrics["eval_loss"] == max(logged(trial.curve, "eval_loss"))


def test_a_callback_that_is_added_later_reports_and_an_evaluation_after_training_counts(tune):
    def train(trial):
        trainer = trainer_of(0.01, eval_strategy="no", num_train_epochs=2)
        trainer.add_callback(ans_tune.TransformersCallback(trial))
        trainer.train()
        trainer.evaluate()

    (trial,) = tune(train, LOSS, space={"lr": 0.01}, pruning=False)
    assert (trial.state, ["eval_loss" in point for point in trial.curve]) == ("COMPLETE", [False, True])


def test_the_example_runs(workers, monkeypatch):
    example = Path(__file__).parents[2] / "examples/transformers_trainer.py"
    monkeypatch.setattr(sys, "argv", [str(example), "1"])
    runpy.run_path(str(example), run_name="__main__")
    (trial,) = ans_tune.trials("bert")
    assert len(logged(trial.curve, "eval_loss")) == 4
