"""The pretrained encoders that `auto` chooses from. `ans_tune.encoders` loads these, and any other."""

NO_ENCODER = "none"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
LARGE_ENGLISH = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PHOTOS = "facebook/dinov2-small"
ALIASES = {"english": ENGLISH, "multilingual": MULTILINGUAL, "photos": PHOTOS}

ALLOWED_VARIABLE = "ANS_TUNE_ENCODERS"
"""If it is set, only the encoders in this JSON list are loaded. A server sets it for the processes that it starts."""


def full_name(written: str) -> str:
    return NO_ENCODER if written.lower() == NO_ENCODER else ALIASES.get(written.lower(), written)


def is_pretrained(model: object) -> bool:
    """Whether a study's `model` is a name on the hub, or a folder."""
    return isinstance(model, str) and "/" in model and ":" not in model
