"""Which studies use the cache's copies of users' data, so that each copy goes with its last study."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ans_tune.sources import cache
from ans_tune.sources.dataset import DataSummary
from ans_tune.sources.in_memory import is_saved_copy
from ans_tune.spec.study import StudySpec
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts
from ans_tune.store.files.ownership import Place, mark_of, other_owner, short_name


def register(database: Database, uid: str, spec: StudySpec, data: DataSummary, place: str | None) -> None:
    """`place` is that of the study's checkpoints."""
    if _is_given(file := Path(spec.data.path or "")):
        Artifacts(place, database, uid).keep_data(file)
    features = cache.derived_here.copy() if data.encoder else ()
    for path in (*([Path(spec.data.path)] if spec.data.path else []), *features):
        # A cache that is closed to us is another user's, who alone can remove the file.
        with contextlib.suppress(PermissionError):
            if cache.users_of(path).is_dir():
                cache.add_user(path, f"study-{uid}-{short_name(database)}", mark_of(database, Place()))


def _is_given(file: Path) -> bool:
    """Whether it holds data that were given from Python: in the cache, or in the folder of a study."""
    return is_saved_copy(file) or file.match(f"{'[0-9a-f]' * 32}/data-*")


def release(database: Database, uid: str, folders: set[Path], *, dry_run: bool) -> Iterator[int]:
    """Ends a deleted study's use of the files in these caches. Yields the size of each that goes."""
    for path in (path for folder in folders for path in cache.reserved_files(folder)):
        with contextlib.suppress(OSError):
            users = cache.users_of(path).glob(f"study-{uid}-*")
            own = [user for user in users if not other_owner(database, uid, Place(), user.read_bytes())]
            if own and (size := cache.remove_if_unused(path, leaving=own, dry_run=dry_run)):
                yield size


def remove_unused(*, dry_run: bool) -> Iterator[int]:
    """What no study of any store uses, as after a kill."""
    for path in cache.reserved_files(cache.cache_folder()):
        with contextlib.suppress(OSError):
            if size := cache.remove_if_unused(path, leaving=[], dry_run=dry_run):
                yield size
