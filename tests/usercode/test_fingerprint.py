import pytest

from ans_tune.usercode.fingerprint import fingerprint_of_name, fingerprint_of_object

IMPORTS = "import argparse, collections, pathlib, types, numpy as np, pandas as pd, torch\n"


def of_script(folder, value, use):
    names = {"__name__": "__main__"}
    exec(f"{IMPORTS}G = {value}\ndef train(trial): return {use}", names)
    return fingerprint_of_object(names["train"], "__main__", folder)


@pytest.mark.parametrize(
    ("value", "use", "counts"),
    [
        ("argparse.Namespace(scale=@)", "G.scale", True),
        ("argparse.Namespace(scale=@)", "dict(**vars(G))", True),
        ("argparse.Namespace(scale=1, trials=@)", "G.scale", False),
        ("types.SimpleNamespace(inner=types.SimpleNamespace(scale=@))", "G.inner.scale", True),
        ("collections.OrderedDict(scale=@)", "G['scale']", True),
        ("collections.deque([@])", "G[0]", True),
        ("pathlib.Path('data-@.csv')", "G.read_text()", True),
        ("np.arange(4) * @", "G.sum()", True),
        ("torch.ones(3, requires_grad=True) * @", "G.sum()", True),
        ("pd.DataFrame({'a': [@, 0], 'b': ['x', 'y']})", "G.a.sum()", True),
    ],
)
def test_what_a_scripts_function_reads_of_its_globals_counts(tmp_path, value, use, counts):
    one, again, other = (of_script(tmp_path, value.replace("@", digit), use) for digit in "112")
    assert (one == again, one != other) == (True, counts)


@pytest.mark.parametrize(
    ("holder", "counts"),
    [("torch.optim", False), ("nn", False), ("sys.modules[__name__]", True), ("t", True)],
)
def test_a_look_up_in_a_library_does_not_make_the_whole_module_count(tmp_path, holder, counts):
    def fingerprint(trials):
        code = f"import sys, torch\nfrom torch import nn\nTRIALS = {trials}\ndef train(t): getattr({holder}, t.name)"
        (tmp_path / "mine.py").write_text(code)
        return fingerprint_of_name("mine:train", tmp_path)

    assert (fingerprint(10) != fingerprint(20)) == counts
