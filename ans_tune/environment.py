"""Changing this process's environment while other threads run."""

import contextlib
import os
from collections.abc import Iterator, Mapping


@contextlib.contextmanager
def with_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Afterwards the environment is as before, and only what differs has been touched.

    Adding a variable may move the C library's list of them, which crashes a thread that is reading it, as Ray's do.
    `mock.patch.dict` would remove and add them all.
    """
    before = dict(os.environ)
    _assign(variables)
    try:
        yield
    finally:
        _assign(before)
        for name in os.environ.keys() - before.keys():
            del os.environ[name]


def _assign(variables: Mapping[str, str]) -> None:
    os.environ.update({name: value for name, value in variables.items() if os.environ.get(name) != value})
