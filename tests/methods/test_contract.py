import pytest
import torch
from methods import unruly

from ans_tune.catalog.setting import Setting
from ans_tune.errors import InputError
from ans_tune.methods import NETWORKS
from ans_tune.methods.base import Method
from ans_tune.testing import check_method


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        *((NETWORKS[name], {}) for name in ("none", "dropout", "ans")),
        (NETWORKS["dropout"], {"prediction_draws": 3}),
        (NETWORKS["ans"], {"channels": True}),
        (NETWORKS["depth"], {"truncation": 3, "prediction_draws": 2}),
        (unruly.Jitter, {"charge": 0.1}),
        (unruly.Averages, {}),
    ],
)
def test_a_method_keeps_the_contract(method, settings):
    assert check_method(method, **settings) is None


class WithoutDraws(Method):
    def forward(self, inputs, noise):
        return self.predict(inputs, noise)[0], None


class CentresItsBatch(Method):
    def predict(self, inputs, structure):
        return super().predict(inputs - inputs.mean(0), structure)


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        *unruly.CAUSES.items(),
        (unruly.ForgetsItsState, "persistent buffers"),
        (WithoutDraws, "draws × rows × outputs"),
        (CentresItsBatch, "depend on that row"),
    ],
)
def test_the_contract_names_what_a_method_does_wrong(method, cause):
    with pytest.raises(AssertionError, match=cause):
        check_method(method)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rate": 0.1}, "must map names to settings"),
        ({"head": Setting(0.1)}, "Rename it"),
        ({"train": Setting(True)}, "Rename it"),
        ({"kind": Setting("soft")}, "in `words`"),
        ({"rate": Setting(2.0, high=1)}, "at most 1"),
    ],
)
def test_a_wrong_declaration_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        check_method(type("Wrong", (Method,), {"settings": settings}))
