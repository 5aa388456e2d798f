import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest
from PIL import Image
from rig.samples import bright_patches, customers, write_images

import ans_tune


def test_columns_are_found_by_name(exported):
    model, table = exported(), customers()
    expected = model.predict(table)
    assert list(expected) == ["prediction", "p_basic", "p_plus", "p_pro"]
    assert (expected["prediction"] == table["plan"]).mean() > 0.7

    table[["region", "joined", "income", "age"]].assign(extra=1).to_csv("new.csv", index=False, sep=";")
    pd.testing.assert_frame_equal(model.predict("new.csv"), expected)
    with pytest.warns(UserWarning, match="unseen categories .* 'region'"):
        unseen = model.predict(table.assign(region=["moon", *table["region"][1:]]))
    pd.testing.assert_frame_equal(unseen[1:], expected[1:])
    assert unseen.iloc[0, 1:].sum() == pytest.approx(1)
    with pytest.raises(ans_tune.InputError, match="lacks the column 'age'"):
        model.predict(table.drop(columns="age"))


def test_each_row_gets_its_own_prediction_or_is_refused(exported):
    model, table = exported(), customers(40)
    table.drop(index=1).reindex(table.index).to_csv("new.csv", index=False)
    predicted = ans_tune.predict("model", "new.csv", keep="region", on_note=print)
    assert predicted["region"].tolist()[:3] == [table["region"][0], "", table["region"][2]]
    expected = model.predict(pyarrow.table(table), keep="region")
    pd.testing.assert_frame_equal(predicted[2:], expected[2:])
    assert model.evaluate("new.csv").unlabelled == 1

    table = table.assign(age=["2.5 kg", *table["age"][1:]])
    for call in (ans_tune.predict, ans_tune.evaluate):
        with pytest.raises(ans_tune.InputError, match=r"'age'.*Row 1 .*'2\.5 kg'"):
            call("model", table)
    assert len(model.predict(table, unreadable="empty", on_note=print)) == 40
    assert ans_tune.evaluate("model", table, unreadable="empty").assessment.rows == 40
    with pytest.raises(ans_tune.InputError, match="'refuse' or 'empty'"):
        model.predict(table, unreadable="skip")


def test_a_regressor_predicts_in_the_targets_units_with_a_spread(exported):
    table = customers().assign(plan=lambda frame: 1e6 + 1000.5 * frame["age"])
    predicted = exported(table, epochs=30).predict(table)
    errors = (predicted["prediction"] - table["plan"]).abs()
    assert list(predicted) == ["prediction", "std"]
    assert errors.mean() < 0.2 * table["plan"].std()
    assert 0.5 < (errors < predicted["std"]).mean() < 0.9


def test_names_stay_text_in_the_csv_the_card_and_the_report(exported):
    names = {"basic": "=1+1", "plus": "<script>alert(1)</script>"}
    table = customers().replace({"plan": names}).rename(columns={"age": "<script>age", "plan": "=plan"})
    exported(table, name="<script>s")
    ans_tune.predict("model", "t.csv", "out.csv")
    cells = [cell for row in csv.reader(Path("out.csv").read_text().splitlines()) for cell in row]
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)
    assert "<script" not in Path("model/README.md").read_text()
    assert "<script>s" not in ans_tune.report("<script>s").read_text()


def test_a_folder_of_images_gets_a_row_for_each_file(engine, tmp_path):
    write_images(tmp_path / "photos", 90)
    ans_tune.run({"name": "s", "data": "photos", "epochs": 10, "space": {"batch_size": 16}})
    predicted = ans_tune.export("s", "model").predict(write_images(tmp_path / "new", 12, side=24))
    assert predicted["prediction"].tolist() == [file[0] for file in predicted["file"]] == sorted("abc" * 4)


def test_predictions_never_overwrite_their_data(exported):
    exported()
    with pytest.raises(ans_tune.InputError, match="would overwrite"):
        ans_tune.predict("model", "t.csv", "./t.csv")


@pytest.mark.parametrize("spelling", [["False", "True"], ["FALSE", "TRUE"]])
def test_a_boolean_target_is_predicted_as_booleans(exported, spelling):
    table = customers()
    exported(table.assign(plan=[spelling[plan == "pro"] for plan in table["plan"]]))
    predicted = ans_tune.load("model").predict(table.to_dict("records"))
    assert (list(predicted), predicted["prediction"].dtype) == (["prediction", "p_False", "p_True"], bool)
    assert (predicted["prediction"] == (table["plan"] == "pro")).mean() > 0.8


def pixel_model(scaled):
    images, labels = bright_patches()
    np.savez("x.npz", x=scaled(images), y=labels)
    ans_tune.run({"name": "s", "data": "x.npz", "epochs": 3, "space": {"width": 8, "layers": 1}})
    return ans_tune.export("s", "model"), images


def test_bytes_are_rescaled_for_a_model_of_pixels_from_0_to_1(engine, tmp_path):
    model, images = pixel_model(lambda images: images / 255)
    Image.fromarray(images[0]).save("one.png")
    for data in (images, images.astype(float), "one.png"):
        with pytest.warns(UserWarning, match="divided by 255"):
            predicted = model.predict(data)["p_0"]
        np.testing.assert_allclose(predicted, model.predict(images / 255)["p_0"][: len(predicted)], atol=1e-5)


@pytest.mark.parametrize("scaled", [lambda x: x / 128 - 1, lambda x: x.reshape(len(x), -1) / 255])
def test_bytes_are_refused_where_the_training_scale_is_unknown(engine, scaled):
    model, images = pixel_model(scaled)
    with pytest.raises(ans_tune.InputError, match="Scale them as the training data were"):
        model.predict(images.reshape(scaled(images).shape))
