"""A model's description holds no text that belongs to a few training rows."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("reading", [3, 4])
def test_no_word_of_a_text_is_stored(trained, column_file, reading):
    texts = [f"order {row} came {('late', 'whole', 'broken')[row % 3]}" for row in range(90)]
    texts[:8] = [f"{text} for Zebediah 4111222233334444" for text in texts[:8]]
    model = trained(path := column_file(texts), reading=reading, coded=True)
    stored = model.interface.model_dump_json().lower()
    assert not any(part in stored for part in ("zebediah", "zebe", "4111222233334444", "broken"))
    encoded = model.encode(path)
    assert all((encoded == row).all(1).any() for row in model.dataset.train.inputs)
    assert not np.array_equal(*model.encode({"a": ["order came", "order came Zebediah"]}))


@pytest.mark.parametrize("coded", [False, True])
def test_a_rare_category_is_known_again_but_not_named(trained, tmp_path, coded):
    cells = [*map(str, range(100, 110))] * 6 + ["ann@example.org", "00731"] * 2
    table = pd.DataFrame({"a": cells, "y": ["p", "q"] * 32})
    for split in ("train", "val", "test"):
        table.to_csv(tmp_path / f"{split}.csv", index=False)
    model = trained(tmp_path, coded=coded)
    assert model.columns["a"]["categories"] == cells[:10]
    assert "example" not in model.interface.model_dump_json()
    ann, shouted, code, retyped, new = model.encode(
        {"a": ["ann@example.org", "ANN@example.org", "00731", 731, "x"]}
    ).tolist()
    assert ann == shouted != code == retyped != new != ann
