"""A study as the text of a study file."""

import io
from typing import Any

from ruamel.yaml import YAML

from ans_tune.spec.study import StudySpec


def study_text(spec: StudySpec, **changes: Any) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style = None
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(spec.document() | changes, text)
    return text.getvalue()
