"""Finds a study's files again after their project folder has moved.

A store holds absolute paths, and not where it lay itself. So a path that leads nowhere is tried by its endings,
longest first, in the folders that the project may now be. Fingerprints and checksums then vouch for what is found.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ans_tune.spec.study import StudySpec
from ans_tune.store.files.ownership import default_place


def locate(
    spec: StudySpec, artifacts: str | None, uid: str, store: Path | None
) -> tuple[StudySpec, str | None]:
    """The study and the place of its checkpoints, with each path as stored unless it was found elsewhere."""
    roots = [*([store.parent] if store else []), Path()]
    if spec.data.path:
        # The store may lie in a subfolder of the project. Code is looked for up there only if the data were.
        above = list(store.parents)[1:3] if store else []
        if found := _search(spec.data.path, [*roots, *above], os.path.exists, least_parts=1):
            root, path = found
            roots.append(root)
            spec = _with_data_at(path, spec)
    if spec.model_folder:
        module = (
            next((one for one in spec.own_code if ":" in one), spec.model).partition(":")[0].replace(".", "/")
        )

        scripts = [word for word in spec.model.split() if Path(word).suffix and word[0] not in "/-"]
        files = [f"{module}.py", f"{module}/__init__.py", *scripts[:1]]

        def holds_module(folder: Path) -> bool:
            return any(os.access(folder / file, os.F_OK) for file in files)

        if found := _search(spec.model_folder, roots, holds_module):
            spec = spec.model_copy(update={"model_folder": found[1]})
    if artifacts and "://" not in artifacts:
        found = _search(artifacts, roots, lambda folder: os.access(folder / uid, os.F_OK))
        artifacts = found[1] if found else artifacts
    place = artifacts or (store and default_place(store))
    if place and spec.data.path and not os.access(spec.data.path, os.F_OK):
        kept = Path(place, uid, Path(spec.data.path).name)
        spec = _with_data_at(os.path.realpath(kept), spec) if os.access(kept, os.F_OK) else spec
    return spec, artifacts


def _with_data_at(path: str, spec: StudySpec) -> StudySpec:
    return spec.model_copy(update={"data": spec.data.model_copy(update={"path": path})})


def _search(
    stored: str, roots: Iterable[Path], is_it: Callable[[Path], bool], least_parts: int = 0
) -> tuple[Path, str] | None:
    """The root and the new path, or None if the stored path is still right or nothing is found."""
    if is_it(Path(stored)):
        return None
    parts = Path(stored).parts[1:]
    endings = [parts[start:] for start in range(len(parts) + 1 - least_parts)]
    candidates = ((root, root.joinpath(*ending)) for root in roots for ending in endings)
    return next(((root, os.path.realpath(path)) for root, path in candidates if is_it(path)), None)
