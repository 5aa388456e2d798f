"""A study as the text of a study file, which may be passed on."""

import io
import os
from pathlib import PurePath
from typing import Any

from ruamel.yaml import YAML

from ans_tune.spec.shared_paths import shared_path
from ans_tune.spec.study import StudySpec


def study_text(spec: StudySpec, *, beside: str | os.PathLike[str] | None = None, **changes: Any) -> str:
    """It holds no absolute path. Paths start from the folder `beside` where they can, and are otherwise bare names."""
    document = spec.document() | changes
    for section in (document, document.get("data", {})):
        for key in ("path", "encoder", "model", spec.workload.folder_key()):
            if PurePath(section.get(key, "")).is_absolute():
                path = shared_path(section[key], beside)
                # Without the dot, a file named digits would mean the built-in data, and a folder a hub's model.
                section[key] = path if path.split("/")[0] in (".", "..") else f"./{path}"
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style = None
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(document, text)
    return text.getvalue()
