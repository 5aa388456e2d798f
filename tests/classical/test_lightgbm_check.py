from types import SimpleNamespace

import pandas as pd
import pytest

import ans_tune
from ans_tune.classical import lightgbm_check

ROWS = pd.DataFrame({"x": [0.1 * row for row in range(60)], "kind": ["a", "b", "b"] * 20})


@pytest.fixture
def unloadable(tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/lib_lightgbm.dylib").write_text("no library")
    package = SimpleNamespace(submodule_search_locations=[tmp_path])
    finder = SimpleNamespace(util=SimpleNamespace(find_spec=lambda _: package))
    monkeypatch.setattr(lightgbm_check, "importlib", finder)
    monkeypatch.setattr(
        lightgbm_check, "sys", SimpleNamespace(platform="darwin", executable=lightgbm_check.sys.executable)
    )


@pytest.mark.parametrize(("target", "method"), [("x", "none"), ("kind", "boosting")])
def test_a_study_that_will_need_lightgbm_is_refused_before_it_trains(unloadable, workers, target, method):
    ROWS.to_csv("rows.csv", index=False)
    data = {"path": "rows.csv", "target": target}
    with pytest.raises(ans_tune.AnsTuneError, match="brew install libomp"):
        ans_tune.run({"name": "a", "data": data, "space": {"method": method}})
    assert workers.jobs == []


def test_networks_for_classes_do_without_it(unloadable, sqlite):
    ROWS.to_csv("rows.csv", index=False)
    assert ans_tune.check({"data": "rows.csv", "space": {"method": "none"}}).data.classes == 2
