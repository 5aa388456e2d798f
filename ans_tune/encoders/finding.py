"""From a name or a folder to an encoder's files: in the folder, in Hugging Face's cache, or downloaded to there."""

import importlib.util
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ans_tune.catalog.encoders import ALLOWED_VARIABLE, ENGLISH, LARGE_ENGLISH, MULTILINGUAL, full_name
from ans_tune.encoders.configuration import facts_of, refused_if_unreadable
from ans_tune.encoders.encoder import CONFIG, FILES, POOLING, WEIGHTS, Encoder, checksum
from ans_tune.encoders.sentence_modules import CARD, MODULES, PROMPTS, module_files
from ans_tune.errors import InputError, first_line
from ans_tune.tables.reading_version import READING, rules_of

_DESCRIBING = (CARD, MODULES, PROMPTS)
"""These are read for the encoder's facts, and are no part of it."""
_LIBRARIES = ("timm", "transformers", "huggingface_hub")
_FOLDER_CURE = "or give a folder that holds its config.json and model.safetensors"


class EncoderUnavailableError(InputError):
    """It may well be had on another machine, or later."""


def find_encoder(written: str, recorded: str | None = None, reading: int = READING) -> Encoder:
    """`written` may end in @REVISION. Otherwise a study's `recorded` NAME@REVISION holds, if it is of this name.

    A stored study's `reading` gives the encoder the pooling, prompt and preprocessing that the study was made with.
    """
    written = full_name(written)
    _require_allowed(written)
    if not all(map(importlib.util.find_spec, _LIBRARIES)):
        raise EncoderUnavailableError(
            f"The encoder {written} needs an extra: pip install 'ans-tune[encoders]'."
        )
    if written.startswith(("/", ".", "~")):
        return _read(Path(written).expanduser(), Path(written).name, None, reading, downloaded=False)
    name, _, revision = written.partition("@")
    name = _hub_name(name)
    if not revision and recorded and recorded.rpartition("@")[0] == name:
        revision = recorded.rpartition("@")[2]
    cached = _cached(name, revision or None)
    if cached and not all((cached / file).is_file() for file in (CARD, CONFIG)):
        _complete(name, cached)
    if cached and rules_of(reading).encoder_steps:
        _complete_modules(name, cached)
    folder = cached or _download(name, revision or None)
    return _read(folder, name, folder.name, reading, downloaded=not cached)


def _require_allowed(name: str) -> None:
    if ALLOWED_VARIABLE in os.environ and name not in json.loads(os.environ[ALLOWED_VARIABLE]):
        raise not_allowed(name)


def not_allowed(name: str) -> InputError:
    return EncoderUnavailableError(
        f"The server does not load the encoder {name}. Its operator can list it with --allow-encoder."
    )


def _hub_name(name: str) -> str:
    """timm's own names lack the publisher, and may lack the tag of their weights."""
    if "/" in name:
        return name
    import timm

    if timm.is_model(name) and (weights := timm.get_pretrained_cfg(name.partition(".")[0])):
        return f"timm/{name}" if "." in name else weights.hf_hub_id or name
    return name


def _cached(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        weights = try_to_load_from_cache(name, WEIGHTS, revision=revision)
    except ValueError:
        raise InputError(
            f"The encoder {name!r:.200} is no name on Hugging Face and no folder. A name is like "
            "timm/resnet18.a1_in1k."
        ) from None
    return Path(weights).parent if isinstance(weights, str) else None


def _complete(name: str, folder: Path) -> None:
    """timm leaves only the weights in the cache, and transformers neither the licence nor the pooling."""
    try:
        _download(name, folder.name)
    except EncoderUnavailableError:
        if not (folder / CONFIG).is_file():
            raise


def _complete_modules(name: str, folder: Path) -> None:
    """A copy with a pooling and no list of modules may lack a layer. `auto`'s own encoders are known to have none."""
    has_list = (folder / POOLING).is_file() and name not in (ENGLISH, LARGE_ENGLISH, MULTILINGUAL)
    needed = [*[MODULES] * has_list, *_module_files(name, folder)]
    if not all((folder / file).is_file() for file in needed):
        _download(name, folder.name)
    if has_list and not (folder / MODULES).is_file():
        raise EncoderUnavailableError(
            f"The copy of the encoder {name} here lacks {MODULES}, which lists its layers. Run this once with a "
            f"network, {_FOLDER_CURE}."
        )


def _module_files(name: str, folder: Path) -> list[str]:
    with refused_if_unreadable(name):
        return module_files(_contents(folder, [MODULES]))


def _download(name: str, revision: str | None) -> Path:
    """The weights come last, so that a broken download is not taken for a copy."""
    from huggingface_hub import errors, snapshot_download

    try:
        small = [*_DESCRIBING, *(file for file in FILES if file != WEIGHTS)]
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=small))
        if further := _module_files(name, folder):
            snapshot_download(name, revision=revision, allow_patterns=further)
        return Path(snapshot_download(name, revision=revision, allow_patterns=[WEIGHTS]))
    except InputError:
        raise
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        raise EncoderUnavailableError(
            f"Hugging Face has no encoder {name}{f' at {revision}' if revision else ''} that is open to you. Check "
            f"the name, log in with `hf auth login`, {_FOLDER_CURE}."
        ) from None
    except Exception as error:  # Those of the network are of whatever client the hub's library uses.
        raise EncoderUnavailableError(
            f"The encoder {name} is not on this machine, and cannot be downloaded "
            f"({first_line(error.__cause__ or error):.120}). Run this once with a network, copy Hugging Face's "
            f"cache here (HF_HOME), {_FOLDER_CURE}."
        ) from None


def _contents(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    try:
        return {file: (folder / file).read_bytes() for file in names if (folder / file).is_file()}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _read(folder: Path, name: str, revision: str | None, reading: int, *, downloaded: bool) -> Encoder:
    further = _module_files(name, folder) if rules_of(reading).encoder_steps else []
    found = _contents(folder, [*FILES, *_DESCRIBING, *further])
    files = {file: content for file, content in found.items() if file in FILES or file.endswith(WEIGHTS)}
    if missing := [file for file in (CONFIG, WEIGHTS) if file not in files]:
        raise InputError(
            f"The encoder {name if revision else folder} has no {missing[0]}. Weights are loaded from that one "
            "safetensors file alone, never from a pickle: save the model so, or name another."
        )
    licence = re.search(r"(?m)^license: *(\S+)", found.get(CARD, b"").decode(errors="replace"))
    digest = checksum(files)
    known = {
        "name": name,
        "revision": revision or digest[:12],
        "licence": licence and licence[1],
        "sha256": digest,
        "reading": reading,
    }
    return Encoder(facts_of(found, known), files, name if revision else str(folder), downloaded)
