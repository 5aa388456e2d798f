"""Study files as people write them, and the messages that wrong ones get."""

import pytest

from ans_tune.errors import InputError
from ans_tune.spec.reader import read_study


def test_every_spelling_of_a_float_is_a_float(read):
    spec = read("data: digits\nspace:\n  lr: [1e-3, 1.0e2, 0.1]\n")
    values = spec.search_space.dimensions["lr"].values
    assert values == (0.001, 100.0, 0.1)
    assert {type(value) for value in values} == {float}


def test_a_key_written_twice_is_refused_with_its_line(refusal):
    message = refusal("data: digits\nspace:\n  lr: 0.1\n  width: 8\n  lr: 0.2\n")
    assert "mine.yaml, line 5: the key 'lr' is written twice" in message


def test_a_misspelt_setting_gets_a_suggestion(refusal):
    message = refusal("data: digits\nspace:\n  method: ans\n  ans.alhpa: [1, 2]\n")
    assert "line 4: space.ans.alhpa" in message
    assert "Did you mean 'ans.alpha'?" in message


def test_only_data_is_required(read):
    spec = read("data: digits")
    assert (spec.name, spec.model, spec.search, spec.objectives) == (
        "mine",
        "mlp",
        "forest",
        ["accuracy", "ece"],
    )
    assert (spec.budget(), spec.epochs, spec.rungs, spec.seed) == (60, 27, [3, 9], 0)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("epoch: 3", "line 2: epoch: there is no such key. Did you mean 'epochs'?"),
        ("lr: 0.1", "this key belongs under `space`"),
        ("limit: 100", "this key belongs under `data`"),
        ("defaults: {lr: 1}", "Fixed settings go under `space`"),
        ("epochs: 0", "greater than or equal to 1, not 0"),
        ("epochs: true", "valid integer, not True"),
        ("search: tpe.", "'tpe', 'random', 'grid', 'nsga2', 'gp' or 'forest', not 'tpe.'"),
        ("objectives: [ece, ece]", "named twice"),
        ("pruning: off", "Give true, false or"),
        ("pruning:", "line 2: the key 'pruning' has no value"),
        ("pruning:\n  factr: 2", "line 3: pruning.factr: there is no such key. Did you mean 'factor'?"),
        ("select: {maximize: accuracy, minimize: ece}", "not both"),
        ("time_limit: soon", "Write it like 90s"),
        ("time_limit: 0", "greater than 0"),
        ("pack: 0", "Give auto, or a whole number"),
        ("name: -x", "no leading '-'"),
        ("space: [lr]", "it should be keys and values"),
        ("space: {alpha: 1}", "Write ans.alpha or depth.alpha."),
        ("space: {ans: {alpha: 1}}", "Write ans.alpha or ans.beta"),
        ("space: {width: '64'}", "the text '64' is not allowed. Give a whole number"),
        ("space:\n  lr: 0,1", "the text '0,1' is not allowed"),
        ("space: {seed: [0, 1]}", "a sampler must not optimise the seed"),
        ("search: grid\nspace:\n  lr: {low: 0.1, high: 1}", "line 4: space.lr: a grid cannot cover"),
        ("search: grid\nspace: {seed: {low: 0, high: 1000000}}", "1,000,001 cells"),
        ("space:\n\tlr: 1", "line 3: YAML does not allow a tab"),
        ("epochs:\N{NO-BREAK SPACE}3\nseed: 1", "Line 2 holds a no-break space"),
        ("---\ndata: mnist", "line 2: a second YAML document"),
        ("1: 2", "line 2: 1: there is no such key"),
        ("[1]: 2", "line 2: a key must be a word"),
        ("epochs: !!python/name:os.sep x", "takes no YAML tag"),
    ],
)
def test_a_wrong_file_is_explained(refusal, lines, expected):
    assert expected in refusal(f"data: digits\n{lines}\n")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "is not a study"),
        ("- digits", "is not a study"),
        ("epochs: 3", "data: this key is required"),
        ("data: {name: mnst}", "Did you mean 'mnist'?"),
        ("data: {name: mnist, path: here}", "either `name`"),
        ("data: ~no-such-user/images", "unknown user"),
        ('data: "a\\0b"', "no file name can"),
        ('data: "\\ud800"', "no file name can"),
        ("data: digits # é".encode("latin-1"), "is not YAML in UTF-8"),
        pytest.param("#" * 100_001, "the limit is 100 kB", id="too large"),
    ],
)
def test_a_file_without_usable_data_is_explained(refusal, content, expected):
    assert expected in refusal(content)


def test_all_problems_are_listed_at_once(refusal):
    first, second = refusal("data: digits\nepochs: 0\nseed: -1\n").splitlines()
    assert "line 2: epochs" in first
    assert "line 3: seed" in second


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(read, encoding):
    spec = read("name: étude\r\ndata: Fashion_MNIST\r\nsearch: TPE\r\n".encode(encoding))
    assert (spec.name, spec.data.name, spec.search) == ("étude", "fashion-mnist", "tpe")


@pytest.mark.parametrize("name", ["1.10", "007", "2024-01-31", "1e3", "true"])
def test_names_and_folders_stay_as_typed(read, tmp_path, name):
    spec = read(f"name: {name}\ndata: {name}\n")
    assert (spec.name, spec.data.path) == (name, str(tmp_path / name))


def test_a_folder_can_have_a_built_in_name(read, tmp_path):
    assert read("data: ./digits").data.path == str(tmp_path / "digits")


def test_an_alias_repeats_a_list(read):
    spec = read("data: digits\nspace:\n  ans.alpha: &both [1, 2]\n  ans.beta: *both\n")
    assert spec.space["ans.beta"] == [1.0, 2.0]


def test_a_missing_file_suggests_a_preset():
    with pytest.raises(InputError, match="Did you mean 'quickstart'"):
        read_study("quickstrat")


def test_a_mapping_is_read_and_left_unchanged():
    source = {"data": {"path": "digits"}, "space": {"width": (8, 16)}}
    spec = read_study(source, {"lr": 0.5})
    assert (spec.data.name, spec.space) == ("digits", {"width": [8, 16], "lr": 0.5})
    assert source == {"data": {"path": "digits"}, "space": {"width": (8, 16)}}
