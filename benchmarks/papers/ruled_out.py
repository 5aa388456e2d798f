"""For each claim that was not reproduced here, the causes that were ruled out and those that remain."""

import sys

from evidence import Claim

# By the words that one claim, or several, start with.
SENTENCES = {
    "It beats a fixed depth": (
        "Unequal layers are ruled out, as the fixed network has the same skip connections and batch norm; "
        "the lead is one test row in 359, too little for five seeds to show."
    ),
    "Narrower layers give a deeper network": (
        "Seed noise is ruled out for every step but that between the two narrowest widths; longer training is not."
    ),
    "It forgets less than a fixed depth": (
        "Unequal tuning is ruled out, since two fixed layers still forget less when all are tuned alike; "
        "with all weights shared, only six fixed layers forget more than the process."
    ),
    "Its depth grows with new tasks": (
        "A posterior that cannot grow is ruled out, since it grows by most of a layer under a strong anchor; "
        "how far it grows depends on the anchor and the learning rate, and longer tasks are not ruled out."
    ),
    "It forgets less, with each task's statistics kept": (
        "Shared batch norm and an unequal search are ruled out, since own statistics help all three networks, and "
        "each had the same settings to choose from; the weaker anchor that accuracy chose for the process is not."
    ),
    "It is more accurate, with each task's units protected": (
        "Forgetting and an unequal search are ruled out; a better rule for handing out the first layer's units, "
        "which every task needs, and more than one epoch on its kept mask are not."
    ),
}


def explained(claims: list[Claim]) -> str:
    """A list with a sentence for each of the claims that was not reproduced."""
    open_claims = [claim for claim in claims if claim.verdict != "reproduced"]
    for claim in open_claims:
        if not claim.words.startswith(tuple(SENTENCES)):
            sys.exit(f"Say in ruled_out.py what was ruled out for: {claim.words}")
    lines = [
        f"- **{start}.** {sentence}"
        for start, sentence in SENTENCES.items()
        if any(claim.words.startswith(start) for claim in open_claims)
    ]
    return "\n".join(lines)
