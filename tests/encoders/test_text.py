"""Columns of text, read by their n-grams and by an encoder."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from rig.encoders import tickets
from rig.stand_ins import shorten_auto

import ans_tune
from ans_tune.errors import InputError
from ans_tune.server.queue.column_preview import describe_columns
from ans_tune.sources.loading import load_dataset

ODD = ["", "password " * 3000, "забыл пароль", "包裹迟到了", "🙂", "refund my invoice"]


def kinds(path, **keys):
    columns = load_dataset(name=None, path=path, **keys).origin.columns
    return {column["name"]: column["kind"] for column in columns}


def test_varied_sentences_are_text_and_repeated_ones_and_codes_are_not(engine):
    table = tickets().assign(
        reason=lambda own: own.region + " is out of stock",
        code=[f"AB-{row}" for row in range(150)],
        chinese=[f"我的包裹迟到了{row}天" for row in range(150)],
    )
    table.to_csv("t.csv", index=False)
    found = kinds("t.csv", target="topic")
    assert [found.get(name) for name in ("message", "chinese", "reason", "code")] == [
        "text",
        "text",
        "category",
        None,
    ]
    assert kinds("t.csv", target="topic", text=["code"])["code"] == "text"
    assert "message" not in kinds("t.csv", target="topic", reading=2)
    with pytest.raises(InputError, match="'message' is named as text, and also"):
        kinds("t.csv", target="topic", text=["message"], drop=["message"])


def test_any_network_learns_from_ngrams_and_a_changed_text_is_noticed(engine):
    study = {"name": "s", "data": "tickets.csv", "epochs": 5, "space": {"layers": 1, "batch_size": 16}}
    assert ans_tune.run(study).best.metrics["accuracy"] > 0.9
    assert ans_tune.export("s", "model").predict(tickets(9)).prediction.tolist() == tickets(9).topic.tolist()
    table = pd.read_csv("tickets.csv")
    table.loc[0, "message"] += " zq"
    table.to_csv("tickets.csv", index=False)
    with pytest.raises(InputError, match="data have changed"):
        ans_tune.run(study)


def test_auto_mixes_an_encoder_with_ngrams_and_its_export_stands_alone(
    engine, monkeypatch, text_encoder, tmp_path
):
    shorten_auto(monkeypatch, trials=5)
    own = shutil.copytree(text_encoder, tmp_path / "mine")
    ans_tune.auto("tickets.csv", encoder="mine", time=60, onnx=True)
    methods = {trial.params["method"] for trial in ans_tune.trials("tickets") if trial.state == "COMPLETE"}
    assert {"svm", "linear", "boosting", "extra_trees"} < methods
    shutil.rmtree(own)
    shutil.rmtree(tmp_path / "cache")

    model, notes = ans_tune.load("tickets-model"), []
    assert model.evaluate("tickets.csv").assessment.scores["accuracy"] > 0.95
    rows = tickets(len(ODD)).assign(message=ODD)
    together = model.predict(rows, on_note=notes.append).filter(like="p_")
    alone = pd.concat([model.predict(rows[row : row + 1], on_note=len) for row in range(len(rows))])
    assert np.allclose(together, alone.filter(like="p_"), atol=1e-5)
    assert together.p_login[1] > 0.5 and together.p_billing[5] > 0.5
    assert "The encoder reads 32 tokens of a text. Longer texts are cut: 1." in notes
    assert any("first 10,000 characters" in note for note in notes)
    usual, odd = (model.predict(one, unfamiliar=True, on_note=len).unfamiliar for one in (tickets(), rows))
    assert usual.median() < 0.7 and odd[2:5].min() > 0.95
    session = onnxruntime.InferenceSession("tickets-model/model.onnx")
    assert np.allclose(session.run(None, {"inputs": model.encode(rows[5:])})[0], together[5:], atol=1e-4)
    assert "mine (revision" in (card := (model.folder / "README.md").read_text()) and "licence mit" in card

    (model.folder / "encoder.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match=r"encoder\.safetensors is damaged"):
        ans_tune.load("tickets-model")


def test_the_svm_regresses_on_text_and_numbers_together(engine):
    tickets().drop(columns="topic").to_csv("t.csv", index=False)
    space = {"method": "svm", "svm.embedding": 0.0, "svm.c": 10.0}
    status = ans_tune.run({"name": "s", "data": "t.csv", "model": "tabular", "space": space})
    assert status.best.metrics["rmse"] < 0.5
    predicted = ans_tune.export("s", "model").predict(tickets()).prediction
    assert np.abs(predicted - tickets().hours).mean() < 0.4


def test_without_a_copy_or_a_network_auto_goes_on_with_ngrams_and_says_so(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=2)
    model = ans_tune.auto(tickets()[["message", "topic"]], time=60)
    notes = " ".join(model.description["notes"])
    assert "all-MiniLM-L6-v2 is not on this machine" in notes and "n-grams alone" in notes
    assert model.description["encoder"] is None and not (model.folder / "encoder.safetensors").exists()
    assert model.predict({"message": "the courier lost my parcel"}).prediction[0] == "delivery"


def test_auto_wants_the_multilingual_encoder_for_other_languages(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=1)
    german = tickets()[["message", "topic"]].assign(message=lambda own: "das ist nicht " + own.message)
    assert "multilingual-MiniLM" in " ".join(ans_tune.auto(german, time=60).description["notes"])


def test_an_encoder_too_slow_for_the_time_is_left_out_unless_it_was_named(engine, monkeypatch, text_encoder):
    shorten_auto(monkeypatch, trials=1)
    monkeypatch.setattr("ans_tune.automl.encoder_choice.ENGLISH", text_encoder)
    engine.encoding_seconds = 1.0
    table = tickets(900)[["message", "topic"]]
    chosen = ans_tune.auto(table, time=60, name="chosen").description
    assert chosen["encoder"] is None and "would need" in " ".join(chosen["notes"])
    named = ans_tune.auto(table, time=60, name="named", encoder=text_encoder).description
    assert named["encoder"] and named["rows"]["training"] == 300


def test_a_file_of_one_text_column_gets_a_prediction_for_every_row(engine):
    tickets()[["message", "topic"]].to_csv("t.csv", index=False)
    ans_tune.run({"name": "s", "data": "t.csv", "model": "tabular", "space": {"method": "svm"}})
    rows = pd.DataFrame({"message": ["refund; now", "", "late; parcel", "hi, my password"]})
    rows.to_csv("new.csv", index=False)
    model = ans_tune.export("s", "model")
    assert model.predict("new.csv").equals(model.predict(rows))


def test_auto_counts_the_ngrams_of_only_the_rows_that_it_has_time_for(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=1)
    monkeypatch.setattr("ans_tune.tables.texts._SECONDS_A_ROW", 1.0)
    monkeypatch.setattr("ans_tune.automl.study._FEWEST_ROWS_OF_TEXT", 90)
    monkeypatch.setattr("ans_tune.limits.MOST_BYTES", 2**20)
    model = ans_tune.auto(tickets(900).drop(columns="hours"), time=60, encoder="none", families="linear")
    assert "In the time given, the model trains on 90 of the 900 rows." in model.description["notes"]
    assert model.evaluate(tickets(60)).scores["accuracy"] > 0.9


def test_the_preview_of_a_table_shows_text_as_used(engine):
    described = describe_columns(Path("tickets.csv"), None)
    assert [column["kind"] for column in described["columns"]] == ["number", "text", "category", "category"]
    assert not any("Left out" in note for note in described["notes"])
