from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_results_page_is_what_the_stored_results_give(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks/papers")
    import page

    assert (ROOT / "docs/results.md").read_text(encoding="utf-8") == page.page()
