import numpy as np
import pandas as pd
import pytest

from ans_tune.models.table_layout import TableLayout
from ans_tune.sources.loading import load_dataset
from ans_tune.tables.features import Layout


@pytest.fixture
def orders(tmp_path):
    rows = np.arange(240)
    times = pd.Timestamp("2022-01-03") + pd.to_timedelta(rows * 61, "h")
    columns = {
        "at": times,
        "zip": rows % 20 + 100,
        "size, cm": rows % 7,
        "note": rows % 3,
        "who": rows % 30,
        "w": 2,
    }
    pd.DataFrame(columns | {"y": rows % 2}).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_a_date_gives_its_weekday_month_and_hour_and_stays_one_column(trained, orders):
    model = trained(orders, drop=["zip,note, who", "size, cm"])
    assert list(model.columns) == ["at"]
    times = ["2022-01-03 08:00", "2022-06-06 23:30", "2023-01-05 08:59", ""]
    weekday, month, hour = np.split(model.encode(pd.DataFrame({"at": times}))[:, 1:], 3, axis=1)
    for part, alike, other in [(weekday, 1, 2), (month, 2, 1), (hour, 2, 1)]:
        assert part[0].tolist() == part[alike].tolist() != part[other].tolist()
        assert not part[3].any()
    assert len(trained(orders, reading=2).dataset.layout.columns["at"]) == 1


def test_many_categories_are_one_code_only_where_that_is_asked_for(trained, orders):
    options = {
        "categorical": ["zip", "note"],
        "drop": ["at", "size, cm"],
        "group": "who",
        "weights": "w",
        "test": 0,
    }
    flags, coded = trained(orders, **options), trained(orders, coded=True, **options)
    assert flags.dataset.layout.flags == tuple(range(23))
    layout = Layout((), (1, 2, 3), {0: 21}, {"zip": range(1), "note": range(1, 4)})
    assert coded.dataset.layout == Layout.of(coded.interface.encoding) == layout
    codes = coded.encode(pd.DataFrame({"zip": [105, 999, None], "note": 1}))[:, 0]
    assert codes.tolist() == [coded.columns["zip"]["categories"].index("105") + 1, 0, 0]


def test_a_few_huge_values_do_not_hide_a_column_from_the_network():
    ages = np.random.default_rng(0).uniform(20, 80, 1000)
    inputs = np.column_stack([np.where(np.arange(1000) < 5, 999_999, ages), np.arange(1000) < 5])
    layout = TableLayout.of(2).measured(inputs, inputs.mean(0), inputs.std(0))
    assert layout.spreads == pytest.approx([54 / inputs[:, 0].std(), 1], rel=0.05)


@pytest.mark.parametrize("written_wide", [1, 30])
def test_full_width_digits_are_digits(column_file, written_wide):
    plain = [f"{row * 1.25 - 9}" for row in range(30)]
    wide = ["".join(chr(ord(one) + 0xFEE0) for one in cell) for cell in plain[:written_wide]]
    first, second = (
        load_dataset(name=None, path=str(column_file(cells))).train.inputs
        for cells in (plain, wide + plain[written_wide:])
    )
    np.testing.assert_array_equal(first, second)
