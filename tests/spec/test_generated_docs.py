import runpy
from pathlib import Path

from ans_tune.catalog.methods import METHODS
from ans_tune.methods import NETWORKS

DOCS = Path(__file__).parents[2] / "docs"


def test_the_generated_parts_of_the_manual_are_current():
    for page, text in runpy.run_path(DOCS / "generate.py")["pages"]().items():
        assert (DOCS / page).read_text(encoding="utf-8") == text, "Run: python docs/generate.py"


def test_every_declared_method_is_implemented():
    assert list(NETWORKS) == list(METHODS)
