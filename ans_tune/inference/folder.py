"""An exported model on disk: model.json, weights.safetensors, a card, any encoder and, if wanted, model.onnx."""

import hashlib
import json
import logging
import warnings
import zipfile
import zlib
from pathlib import Path

import safetensors.torch
import torch
from pydantic import ValidationError

from ans_tune.encoders.encoder import Encoder
from ans_tune.errors import AnsTuneError, InputError
from ans_tune.inference.card import write_card
from ans_tune.inference.description import Description
from ans_tune.inference.destination import (
    CARD,
    DESCRIPTION,
    ENCODER,
    ONNX,
    STUDY_FILE,
    WEIGHTS,
    check_destination,
    replacing,
)
from ans_tune.inference.ensemble import Ensemble, Weights
from ans_tune.inference.error_model import PREFIX, ErrorModel
from ans_tune.inference.members import NetworkMember
from ans_tune.inference.own_code import NamedCode, trusted_code
from ans_tune.inference.unfamiliarity import Unfamiliarity
from ans_tune.inference.upgrade import FORMAT_VERSION, upgraded
from ans_tune.limits import check_size
from ans_tune.methods.plugins import standing_for
from ans_tune.scoring.abstention import Outcomes

# How the names of these parts' tensors begin.
_OUTCOMES, _UNFAMILIARITY = "outcomes.", "unfamiliarity."


def write_folder(
    ensemble: Ensemble,
    folder: Path,
    *,
    onnx: bool,
    study_id: str = "",
    replace: bool = False,
    study_file: str | None = None,
) -> None:
    """Only with `replace` does it take the place of another study's export."""
    check_destination(folder, onnx=onnx)
    tensors = {
        f"{index}.{name}": tensor.cpu().clone(memory_format=torch.contiguous_format)
        for index, member in enumerate(ensemble.weights())
        for name, tensor in member.items()
    }
    if ensemble.errors:
        tensors |= {PREFIX + name: tensor for name, tensor in ensemble.errors.tensors.items()}
    if ensemble.outcomes:
        tensors |= {_OUTCOMES + name: torch.tensor(one) for name, one in vars(ensemble.outcomes).items()}
    if ensemble.unfamiliarity:
        arrays = ensemble.unfamiliarity.tensors
        tensors |= {_UNFAMILIARITY + name: torch.tensor(one).contiguous() for name, one in arrays.items()}
    weights = safetensors.torch.save(tensors)
    further = {ENCODER: ensemble.encoder, ONNX: onnx, STUDY_FILE: study_file}
    files = [DESCRIPTION, WEIGHTS, CARD, *(name for name, wanted in further.items() if wanted)]
    facts = {"weights_sha256": _checksum(weights), "study_id": study_id, "files": files}
    if (model := Path(ensemble.description.model)).is_absolute():
        facts["model"] = f"./{model.name}"  # A fine-tuned encoder's folder stays private.
    ensemble.describe(**facts)
    # All that is slow is done before the first file exists, so that a kill seldom leaves any.
    program = _as_onnx(ensemble) if onnx else None
    with replacing(folder, replace=replace) as scratch:
        (scratch / WEIGHTS).write_bytes(weights)
        (scratch / DESCRIPTION).write_text(json.dumps(ensemble.description.model_dump(), indent=1) + "\n")
        (scratch / CARD).write_text(write_card(ensemble.description), encoding="utf-8", errors="replace")
        if ensemble.encoder:
            (scratch / ENCODER).write_bytes(ensemble.encoder.packed())
        if study_file:
            (scratch / STUDY_FILE).write_text(study_file, encoding="utf-8", errors="replace")
        if program:
            program.save(scratch / ONNX)


def read_folder(folder: Path, named: NamedCode) -> Ensemble:
    description, weights = read_description(folder), _read(folder / WEIGHTS)
    if _checksum(weights) != description.weights_sha256:
        raise InputError(
            f"{folder / WEIGHTS} is damaged, or belongs to another model. Copy or export it again."
        )
    encoder = Encoder.unpacked(description.encoder, _read(folder / ENCODER)) if description.encoder else None
    if description.encoder and not encoder:
        raise InputError(
            f"{folder / ENCODER} is damaged, or belongs to another model. Copy or export it again."
        )
    builder, methods = trusted_code(description, named)
    try:
        members: list[dict[str, torch.Tensor]] = [{} for _ in description.members]
        tensors = safetensors.torch.load(weights)
        errors, outcomes, unfamiliarity = (
            {
                key.removeprefix(prefix): tensors.pop(key).numpy()
                for key in [*tensors]
                if key.startswith(prefix)
            }
            for prefix in (PREFIX, _OUTCOMES, _UNFAMILIARITY)
        )
        for key, tensor in tensors.items():
            index, _, name = key.partition(".")
            members[int(index)][name] = tensor
        with standing_for(methods):
            ensemble = Ensemble(description, list[Weights](members), builder, encoder)
        ensemble.errors = ErrorModel(errors) if errors else None
        ensemble.outcomes = Outcomes(**outcomes) if outcomes else None
        ensemble.unfamiliarity = (
            Unfamiliarity(description.interface, unfamiliarity) if unfamiliarity else None
        )
        return ensemble
    except (LookupError, ValueError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        raise InputError(
            f"The weights in {folder} do not fit the network that is built for them ({cause})."
        ) from None


def _read(path: Path) -> bytes:
    """A zip file stands for a folder."""
    try:
        return _unzipped(path.parent, path.name) if path.parent.is_file() else path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give a folder that `ans-tune export` or `auto` wrote."
        ) from None


def _unzipped(file: Path, name: str) -> bytes:
    """From the archive's top, or from the folder in it that holds the model."""
    try:
        with zipfile.ZipFile(file) as archive:
            found = [one for one in archive.namelist() if one.rpartition("/")[2] == DESCRIPTION]
            if len(found) != 1:
                raise InputError(
                    f"{file} holds {len(found):,} models, and not one. Give a model's folder, or its zip."
                )
            member = archive.getinfo(found[0].removesuffix(DESCRIPTION) + name)
            check_size(member.file_size, f"Unpacked, {file}", "Unpack it, and give the folder.")
            return archive.read(member)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError) as error:
        raise InputError(
            f"{file} is neither a model's folder nor a whole zip file of one ({error!s:.200}). Give the folder that "
            "`ans-tune export` or `auto` wrote, or download it again."
        ) from None


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION
    try:
        document = json.loads(_read(path))
        if document["version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer ans-tune. Upgrade ans-tune.")
        return Description.model_validate(upgraded(document))
    except ValidationError as invalid:
        first = invalid.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{type(error).__name__}: {error}"
    raise InputError(f"{path} is no description of an ans-tune model ({cause}). Copy or export it again.")


def _as_onnx(ensemble: Ensemble) -> "torch.onnx.ONNXProgram":
    example = torch.zeros(3, *ensemble.description.interface.shape, device=ensemble.mean.device)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # ONNX Runtime has no convolution, pooling or GELU in float64.
    members = ensemble.members
    ensemble.members = torch.nn.ModuleList(
        member.in_float32() if isinstance(member, NetworkMember) else member for member in members
    ).eval()
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                ensemble,
                (example,),
                input_names=["inputs"],
                output_names=["outputs"],
                dynamic_shapes=[{0: "rows"}],
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise AnsTuneError(
            f"The network cannot be written as ONNX: {error.__cause__ or error!s:.300}"
        ) from None
    finally:
        ensemble.members = members
    assert program
    return program


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
