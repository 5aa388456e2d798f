import pytest
import torch

from ans_tune.functions import state
from ans_tune.usercode.files import Sources


def test_parameters_in_containers_stay_the_ones_that_the_optimiser_holds():
    first, second = (torch.nn.Parameter(torch.zeros(2)) for _ in range(2))
    listed, named = [first], {"layer": (second,), "stale": 1}
    state.restore(listed, [torch.ones(2), 5])
    state.restore(named, {"layer": (torch.ones(2),)})
    assert listed[0] is first and listed[1] == 5
    assert named["layer"][0] is second and list(named) == ["layer"]
    assert first.tolist() == second.tolist() == [1, 1]


@pytest.mark.parametrize(
    "script",
    [
        "CONFIG = {'width': [VALUE]}\ndef train(trial): return CONFIG",
        "def train(trial, *, width=VALUE): return width",
        "class Config: width = VALUE\ndef train(trial): return Config.width",
        "class Train:\n    def __call__(self, trial): return self.width\ntrain = Train()\ntrain.width = VALUE",
        "import functools\n@functools.cache\ndef load(): return VALUE\ndef train(trial): return load()",
    ],
)
def test_an_edit_to_what_a_scripts_function_uses_changes_its_fingerprint(tmp_path, script):
    def fingerprint(value):
        names, sources = {"__name__": "script"}, Sources(tmp_path)
        exec(script.replace("VALUE", value), names)
        sources.add_object(names["train"], "script")
        return sources.fingerprint()

    assert fingerprint("1") == fingerprint("1") != fingerprint("2")
