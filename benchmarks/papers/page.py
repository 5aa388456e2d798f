"""Writes docs/results.md from the stored results.

    python benchmarks/papers/page.py [--no-figures]

Every figure of ours, and every verdict, is computed from results/*.json here and in ../versus. The images need the
`figures` extra. The sentences in page.md and ruled_out.py are not computed: read them again after a new run.
"""

import argparse
import json
from pathlib import Path

import comparisons
import continual_claims
import depth_claims
import uci_claims
from evidence import Section, table
from ruled_out import explained

HERE = Path(__file__).resolve().parent
DOCS = HERE.parents[1] / "docs"


def sections() -> list[Section]:
    results = {path.stem: json.loads(path.read_text()) for path in (HERE / "results").glob("*.json")}
    return [
        one for module in (depth_claims, uci_claims, continual_claims) for one in module.sections(results)
    ]


def page() -> str:
    parts = sections()
    claims = [
        [f"[{one.words}](#{part.anchor})", one.published, one.ours, f"**{one.verdict}**"]
        for part in parts
        for one in part.claims
    ]
    bodies = (
        "\n\n".join(
            [f"### {part.title}", *part.blocks, *(f"![{name}](images/{name}.png)" for name in part.figures)]
        )
        for part in parts
    )
    return (
        (HERE / "page.md")
        .read_text(encoding="utf-8")
        .format(
            ans_sizes=comparisons.ans_sizes(),
            ans_against_none=comparisons.ans_against("none", "no regulariser"),
            ans_against_dropout=comparisons.ans_against("dropout", "dropout"),
            alphas=comparisons.alphas(),
            four_methods=comparisons.four_methods(),
            simulation=comparisons.simulation(),
            itself=comparisons.itself(),
            claims=table(["Claim", "Published", "Ours", "Verdict"], claims),
            ruled_out=explained([claim for part in parts for claim in part.claims]),
            evidence="\n\n".join(bodies),
        )
    )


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
