"""Which column is the target, and what its cells are."""

import numpy as np
import pandas as pd
import pytest

from ans_tune import InputError

NOISE = np.random.default_rng(0).normal(size=240).round(3)


@pytest.fixture
def saved(tmp_path):
    def saved(name="t.csv", **columns):
        table = pd.DataFrame({name: np.resize(cells, 240) for name, cells in columns.items()})
        write = {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[name[2:]]
        write(tmp_path / name, index=False)
        return tmp_path / name

    return saved


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("first", [0, 30, 200])
@pytest.mark.parametrize("beside", [NOISE, ["free", "pro"]], ids=["numbers", "words"])
def test_a_value_named_as_the_target_is_no_header(trained, saved, name, first, beside):
    status = np.where(np.arange(240) == first, "churn", "stay")
    with pytest.raises(InputError, match=r"'churn', which is a value of 'status'.*--target status"):
        trained(saved(name, x=beside, status=status), target="churn")


def test_a_file_without_a_header_has_none(trained, tmp_path):
    (tmp_path / "t.csv").write_text("".join(f"{row % 9},w{row % 4},a,{'xy'[row % 2]}\n" for row in range(40)))
    for target in ("x", None):
        with pytest.raises(InputError, match="has no header"):
            trained(tmp_path / "t.csv", target=target)


def test_a_header_may_hold_years_or_one_of_its_columns_values(trained, saved):
    path = saved(**{"2019": NOISE, "2020": NOISE[::-1], "spam": ["spam", "ham"]})
    assert trained(path, target="spam").interface.classes == ["ham", "spam"]


@pytest.mark.parametrize(
    "top",
    [
        "free,000,650,spam",
        "Exported,2024-01-01,by,Ann\nmass,450,520,spam",
        "info,sales,sales,outcome\nregion,2019,2021,spam",
        "a,b,c,spam\nkg,m,,class",
    ],
)
def test_a_header_is_told_from_the_rows_around_it(trained, tmp_path, top):
    rows = [f"{one},{-one},{one**2:.2f},{'spam' if one > 0 else 'ham'}" for one in NOISE]
    (tmp_path / "t.csv").write_text("\n".join([top, *rows]))
    model = trained(tmp_path / "t.csv", target="spam")
    assert (model.interface.classes, len(model.columns)) == (["ham", "spam"], 3)
    assert sum(getattr(model.dataset, one).rows for one in ("train", "validation", "test")) == 240


def test_a_sole_column_named_label_is_the_target(trained, saved):
    path = saved(Label=["p", "q"], x=NOISE, age=NOISE[::-1])
    assert (trained(path).interface.target, trained(path, reading=3).interface.target) == ("Label", "age")
    assert trained(saved(label=["p", "q"], target=NOISE)).interface.target == "target"
    assert (
        trained(saved(label=[f"site {row}" for row in range(240)], x=NOISE, y=[0, 1])).interface.target == "y"
    )
    with pytest.raises(InputError, match="'label', 'target' could be the target"):
        trained(saved(label=["p", "q"], target=NOISE, age=NOISE))


@pytest.mark.parametrize(
    ("classes", "missing"),
    [
        (["down", "up"], ["NA", "N/A", "NaN", "null", "?"]),
        (["NO", "YES"], ["NA"]),
        (["DOWN", "UP"], ["NA"]),
        (["high", "low", "none"], ["NA"]),
        (["APAC", "EU", "NA"], ["N/A"]),
        (["Cl", "K", "Na"], ["NA"]),
        (["Asia", "Europe", "NA"], ["N/A"]),
        (["Asia", "North America"], ["NA"]),
    ],
)
def test_a_missing_label_is_no_class(trained, saved, classes, missing):
    path = saved(x=NOISE, y=classes + missing)
    assert trained(path).interface.classes == classes
    assert trained(path, reading=3).interface.classes == sorted(classes + missing)


def test_digits_typed_as_text_are_classes_and_categories(trained, saved):
    codes, prices = [str(100 + 7 * one) for one in range(30)], NOISE.astype(str)
    model = trained(saved("t.parquet", x=NOISE, shop=codes[:9], price=prices, y=codes))
    assert model.interface.classes == codes
    assert [column["kind"] for column in model.columns.values()] == ["number", "category", "number"]
    assert not trained(saved("t.parquet", x=NOISE, y=prices)).interface.classes
    assert not trained(saved("t.parquet", x=prices, y=codes)).interface.classes
    assert not trained(saved("t.parquet", x=codes[:7], y=codes)).interface.classes
    assert trained(saved("t.parquet", x=list("abcdefg"), y=codes)).interface.classes == codes
    assert not trained(saved("t.xlsx", x=NOISE, y=codes)).interface.classes


def test_measurements_typed_as_categories_are_not_lost(trained, tmp_path):
    pd.DataFrame({"x": pd.Categorical(NOISE), "y": ["p", "q"] * 120}).to_parquet(tmp_path / "t.parquet")
    assert trained(tmp_path / "t.parquet").values({"x": 0.5}) == pytest.approx([0.5], abs=1e-4)


def test_a_name_in_another_form_or_width_is_the_same(trained, saved):
    names = ["caf\u00e9", "cafe\u0301", "A", "\uff21", "m2", "m²"]
    model = trained(saved(**{"x": names, "cafe\u0301": names}), target="caf\u00e9")
    assert (
        model.interface.classes == sorted(model.columns["x"]["categories"]) == ["A", "caf\u00e9", "m2", "m²"]
    )
    assert (
        model.encode({"x": names}).argmax(1)[:4:2].tolist()
        == model.encode({"x": names}).argmax(1)[1:4:2].tolist()
    )


def test_letter_case_parts_only_classes_that_are_no_words(trained, saved):
    assert trained(saved(x=NOISE, y=["yes", "yes", "YES", "No", "No", "no"])).interface.classes == [
        "No",
        "yes",
    ]
    for names in (["A", "B", "a"], ["AABB", "AaBb", "aabb"]):
        assert trained(saved(x=NOISE, y=names)).interface.classes == names


def test_a_target_of_amounts(trained, saved):
    shares = trained(saved(x=NOISE, y=[f"{one}%" for one in range(20, 81)]))
    assert shares.interface.target_mean == pytest.approx(0.5, abs=0.03)
    assert trained(saved(x=NOISE, y=["10%", "20%", "30%"])).interface.classes == ["10%", "20%", "30%"]
    with pytest.raises(InputError, match="mixes '\\$', '¥'"):
        trained(saved(x=NOISE, y=[f"{'$¥'[one % 2]}{one}" for one in range(60)]))
    with pytest.raises(InputError, match="'>120', which is no number"):
        trained(saved(x=NOISE, y=[*map(str, range(40)), *[">120"] * 20]))


COUNTERS = {
    "up": np.arange(1, 241),
    "down": np.arange(240)[::-1],
    "shuffled": np.random.default_rng(0).permutation(240),
    "by tens": np.arange(240) * 10,
    "with gaps": np.sort(np.random.default_rng(0).choice(900, 240, replace=False)),
    "with wide gaps": np.random.default_rng(0).integers(1, 300, 240).cumsum(),
    "in pairs": np.arange(240) // 2,
    "by halves": np.arange(240) / 2,
}


@pytest.mark.parametrize("way", COUNTERS)
def test_a_row_counter_is_left_out(trained, saved, way):
    path = saved(n=COUNTERS[way], x=NOISE, y=np.repeat(["p", "q"], 120))
    assert list(trained(path).columns) == ["x"]
    assert list(trained(path, reading=3).columns) == list(trained(path, order_by="n").columns) == ["n", "x"]


def test_a_counter_of_a_sorted_file_is_left_out_under_any_name_and_after_shuffling(trained, saved):
    kept = np.random.default_rng(0).permutation(280)[:240]
    for target in (kept // 140, kept**1.5):
        assert list(trained(saved(lfd=kept, x=NOISE, y=target)).columns) == ["x"]


@pytest.mark.parametrize(
    "values",
    [np.arange(120), np.arange(20, 180, 2), np.arange(240) * 5, np.arange(240), 50 + COUNTERS["shuffled"]],
)
def test_an_input_that_was_swept_by_even_steps_is_no_counter(trained, saved, values):
    path = saved(dose=values, batch=np.repeat(["a", "b"], 120), y=np.resize(values, 240) + 5 * NOISE)
    assert list(trained(path).columns) == ["dose", "batch"]


def test_the_target_in_another_form_of_its_word_is_left_out(trained, saved):
    path = saved(x=NOISE, churned=np.where(NOISE > 0, "yes", "no"), churn=NOISE > 0)
    assert list(trained(path).columns) == ["x"]


def test_a_time_a_cycle_a_sorted_measurement_and_a_sole_counter_stay(trained, saved):
    columns = {"week": np.arange(240), "slot": np.arange(30), "price": np.sort(NOISE * 1000).round()}
    assert list(trained(saved(**columns, y=NOISE)).columns) == list(columns)
    assert list(trained(saved(n=np.arange(240), same=[1], y=NOISE)).columns) == ["n"]
