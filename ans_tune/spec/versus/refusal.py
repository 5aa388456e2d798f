"""What a comparison is not for."""

import shlex

from ans_tune.errors import InputError
from ans_tune.spec.study import StudySpec


def refuse_a_comparison(spec: StudySpec) -> None:
    """For whatever takes a study's best trial, or changes its trials. A comparison's are of different splits."""
    if spec.versus:
        raise InputError(
            f"'{spec.name}' is a comparison of methods, which has a fixed plan and no best trial. `ans-tune versus "
            f"{shlex.quote(spec.name)}` gives its verdict and figures. For a model, use `run` or `auto`."
        )
