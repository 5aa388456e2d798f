"""Writes docs/results.md from the stored results.

    python benchmarks/papers/page.py [--no-figures]

Every figure of ours, and every verdict, is computed here from results/*.json. The figures need the `figures` extra.
The sentences in ruled_out.py are not computed: read them again after a new run.
"""

import argparse
import json
from pathlib import Path

import ans_claims
import continual_claims
import depth_claims
import side_by_side
import uci_claims
from evidence import Section, table
from ruled_out import explained

HERE = Path(__file__).resolve().parent
DOCS = HERE.parents[1] / "docs"
INTRODUCTION = """\
# The papers' results beside ours

You want to know whether the two papers' claims held in our runs. The table gives each claim with its verdict, and
links to the evidence. `benchmarks/papers/run.py` runs the experiments from the [presets](study-file.md#presets), and
`python benchmarks/papers/page.py` writes this page from their results.

Everything ran on two CPU cores, and scores are on test rows, unless a section says otherwise. `a ± b` is a mean and its
standard error over seeds or splits. A difference is *measurable* if Welch's test, or for several groups an analysis of
variance, gives p < 0.05. There is no correction for the number of claims.

| Verdict | Means |
| --- | --- |
| reproduced | The claimed difference is measurable. If the claim is that something does not matter, no difference is. |
| partly | Only some of the claim is measurable, or the means only lean its way. |
| not reproduced | Neither holds. |

**These verdicts count the luck of the seeds alone.** So do the columns "Against no regulariser", which `confirm` wrote
before its intervals [covered the luck of the test rows](models.md#confirm) too. It may call fewer of those differences
measurable.

ANS is by Ding and Spector (2021), and the depth process by KC, Li and Gilany (2021). Of the latter we had the authors'
slides and code but not the paper's tables, so most of its claims have no published figure here."""


def sections() -> list[Section]:
    results = {path.stem: json.loads(path.read_text()) for path in (HERE / "results").glob("*.json")}
    modules = (ans_claims, side_by_side, depth_claims, uci_claims, continual_claims)
    return [section for module in modules for section in module.sections(results)]


def page() -> str:
    parts = sections()
    claims = table(
        ["Claim", "Published", "Ours", "Verdict"],
        [
            [f"[{c.words}](#{part.anchor})", c.published, c.ours, f"**{c.verdict}**"]
            for part in parts
            for c in part.claims
        ],
    )
    bodies = (
        "\n\n".join(
            [f"## {part.title}", *part.blocks, *(f"![{name}](images/{name}.png)" for name in part.figures)]
        )
        for part in parts
    )
    reasons = explained([claim for part in parts for claim in part.claims])
    return "\n\n".join([INTRODUCTION, claims, "## What was ruled out", reasons, *bodies]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--no-figures", action="store_true")
    options = parser.parse_args()
    (DOCS / "results.md").write_text(page(), encoding="utf-8")
    if not options.no_figures:
        from ans_tune.reports.figures.images import write_images

        (DOCS / "images").mkdir(exist_ok=True)
        figures = {name: figure for part in sections() for name, figure in part.figures.items()}
        write_images({DOCS / f"images/{name}.png": figure for name, figure in figures.items()})


if __name__ == "__main__":
    main()
