"""Brings an earlier model.json to today's form, in memory. The file stays as it is."""

from typing import Any

FORMAT_VERSION = 4


def upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """What an earlier version did not record, and cannot be worked out, is None or empty.

    A damaged document raises LookupError, TypeError, ValueError or AttributeError.
    """
    if document["version"] >= FORMAT_VERSION:
        return document
    interface = {"reading": 1} | document["interface"]
    unrecorded: dict[str, dict[str, Any]] = {"text": {"stored_as": "text"}, "category": {}}
    interface["columns"] = [
        unrecorded.get(column["kind"], {"range": None, "stand_ins": None}) | column
        for column in interface["columns"]
    ]
    if not (interface["columns"] or interface.get("encoded_images") or interface.get("range")):
        spreads = [(mean, 3 * std) for mean, std in zip(interface["mean"], interface["std"], strict=True)]
        interface["range"] = [min(m - s for m, s in spreads), max(m + s for m, s in spreads)]
    mean, std, encoder = interface["target_mean"], interface["target_std"], document.get("encoder")
    # Only `auto` wrote a study file, and only it scored test rows or refitted.
    by_auto = "test" in document["scores"] or any(member["refitted"] for member in document["members"])
    files = ["model.json", "weights.safetensors", "README.md", "model.onnx"]
    return document | {
        "version": FORMAT_VERSION,
        "interface": interface,
        "encoder": encoder and {"reading": 3} | encoder,
        "constant": document.get("constant") or ([] if interface["classes"] else [mean, std, mean]),
        "study_id": "",
        "files": files + ["encoder.safetensors"] * bool(encoder) + ["study.yaml"] * by_auto,
    }
