import contextlib
import gc
import os
import shutil
from pathlib import Path

# The tests' processes already fill the cores. torch and BLAS read this when they are imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from rig.command import Command
from rig.postgres import Postgres, find_programs
from rig.quick import Quick
from rig.samples import customers
from rig.stand_ins import Workers

import ans_tune
from ans_tune.models.weight_count import VGG_BLOCKS

# Whatever uses one of these fixtures, at any remove, gets its marker. `make quick` leaves them out.
MARKERS = {"command": "processes", "server": "processes", "postgres": "processes", "chromium_path": "browser"}
# How the reason of a skip must begin in CI.
ALLOWED_SKIPS = ("needs a real GPU", "needs another system")

# No test downloads an encoder, or finds one that happens to be on this machine, unless it asks for `real_hub_cache`.
_HUB_HOME = Path(os.environ.get("HF_HOME", "~/.cache/huggingface")).expanduser()
os.environ.setdefault("ANS_TUNE_TEST_HUB", os.environ.get("HF_HUB_CACHE", str(_HUB_HOME / "hub")))
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path(__file__).with_name("no-such-cache"))}


@pytest.fixture
def real_hub_cache():
    return os.environ["ANS_TUNE_TEST_HUB"]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run only the fastest tests.")


def pytest_configure(config):
    if config.pluginmanager.has_plugin("cacheprovider"):
        config.pluginmanager.register(Quick(config))
    gc.set_threshold(100_000)


def pytest_runtest_logfinish():
    """What outlives a test is mostly libraries. Unless they are frozen, every full collection walks through them."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(_group(item.path)))
        for fixture in MARKERS.keys() & item.fixturenames:
            item.add_marker(MARKERS[fixture])
    # The long tests go first, so that none is left to run alone at the end. A file's tests stay together.
    long = {item.path for item in items if item.get_closest_marker("processes")}
    items.sort(key=lambda item: item.path not in long or item.path.parent.name not in ("cluster", "server"))


def _group(file):
    """One worker runs a group, so a module's fixtures are made once, and one alone imports transformers and ONNX."""
    return "slow_imports" if file.parent.name == "encoders" else f"{file.parent.name}.{file.stem}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    """CI installs all that the tests need, so a skip there hides a test that nobody runs."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith(ALLOWED_SKIPS):
            report.outcome, report.longrepr = "failed", f"Skipped in CI: {reason}"
    return report


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        pytest.skip("PostgreSQL is not installed")
    with contextlib.closing(Postgres()) as server:
        yield server


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    """The default store, in a working directory of the test's own."""
    monkeypatch.chdir(tmp_path)
    for variable in ("ANS_TUNE_STORAGE", "ANS_TUNE_SERVER"):
        monkeypatch.delenv(variable, raising=False)
    return f"sqlite:///{tmp_path}/ans-tune.db"


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.processes)])
def store(request, sqlite, monkeypatch):
    url = sqlite if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("ANS_TUNE_STORAGE", url)
    return url


@pytest.fixture
def workers(sqlite):
    with Workers().in_place_of_ray() as stand_ins:
        yield stand_ins


@pytest.fixture
def engine(workers):
    """Real training, in this process."""
    workers.work = None
    return workers


@pytest.fixture
def exported(engine):
    """Runs a small study of `customers`, or of a changed table, and exports it to the folder `model`."""

    def exported(table=None, **study):
        (customers() if table is None else table).to_csv("t.csv", index=False)
        space = {"width": 16, "layers": 1, "lr": 0.03}
        status = ans_tune.run({"name": "s", "data": "t.csv", "epochs": 10, "space": space} | study)
        return ans_tune.export(status.name, "model")

    return exported


@pytest.fixture
def narrow_backbones(monkeypatch):
    """ResNet-50 and VGG-16 with all their layers, and few channels in most."""

    def resnet50(**options):
        from torchvision.models import resnet

        return resnet.resnet50(width_per_group=1, **options)

    monkeypatch.setattr("torchvision.models.resnet50", resnet50)
    monkeypatch.setattr("ans_tune.models.backbones.VGG_BLOCKS", [(16, count) for _, count in VGG_BLOCKS])
    monkeypatch.setattr("ans_tune.models.backbones.VGG_DENSE", 32)


@pytest.fixture
def command(tmp_path):
    with contextlib.closing(Command(tmp_path)) as runner:
        yield runner


@pytest.fixture(scope="session")
def chromium_path():
    """The headless shell is preferred, since it draws no window around each page."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip("Chromium is not on PATH")


@pytest.fixture(scope="module")
def chromium(chromium_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        yield browser
        browser.close()
