"""Paths in what is passed on to others, such as a report or a model. An absolute one names people and projects."""

import os
import re
from pathlib import Path, PurePath

_FOLDERS = re.compile(
    r"""
    # In quotes, a folder may have any name.
    (?<=['"]) (?:/|[A-Za-z]:\\) [^'"\n]* [/\\] (?=[^'"\n/\\]+ [/\\]? ['"])
    # Elsewhere it is one word, or a few plain ones, as in Jane Doe.
    | (?<![\w/\\:.<~*)\]}-]) (?:/|[A-Za-z]:\\)
      (?: (?: [^/\\\s'"<>]+ | [\w-]+ (?:[ ][\w()&-]+){1,3} ) [/\\] )+ (?=[^/\\\s'"<>])
    """,
    re.VERBOSE,
)


def shared_path(path: str, beside: str | os.PathLike[str] | None = None) -> str:
    """An absolute path's last name. Anything else, such as an encoder's name, stays as it is.

    For a file in the folder `beside`, it is the way from there, if that names no folder outside the project.
    """
    if not PurePath(path).is_absolute():
        return path
    target = Path(path)
    if beside is not None:
        start, project = Path(beside).expanduser().resolve(), Path.cwd()
        # From above the home folders, a relative path says as much as an absolute one.
        is_project = project != project.parent and project not in Path.home().parents
        in_project = is_project and target.is_relative_to(project) and start.is_relative_to(project)
        if in_project or start.is_relative_to(target.parent):
            return Path(os.path.relpath(target, start)).as_posix()
    return target.name


def without_folders(text: str) -> str:
    """A message or a traceback, with each absolute path cut down to its last name."""
    return _FOLDERS.sub("", text)
