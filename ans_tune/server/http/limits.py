"""The limit on a request's size, as a server and its client both state it."""

LIMIT_HEADER = "x-upload-limit"


def megabytes(size: int) -> str:
    """Rounded up, so that a size just past a limit never reads as the limit itself."""
    return f"{-(-size // 10**5) / 10:,.1f} MB".replace(".0 ", " ")


def too_large(size: int, limit: int) -> str:
    return (
        f"The upload is {megabytes(size)}, and the server takes at most {megabytes(limit)}. Its operator can "
        "raise --max-upload, or list a copy of the data with --allow-data."
    )
