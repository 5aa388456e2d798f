"""Figures as PNG, SVG or PDF files. Kaleido draws them in the machine's Chrome or Chromium."""

import contextlib
import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ans_tune.errors import InputError
from ans_tune.output_files import written_aside

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
_WIDTH = 640


def write_folder_of_images(figures: Mapping[str, "Figure"], folder: Path, kind: str) -> None:
    if (suffix := f".{kind.lower()}") not in IMAGE_SUFFIXES:
        raise InputError(f"--format {kind} is not allowed. Give png, svg or pdf.")
    if not figures:
        raise InputError("The study has no figures yet. Wait for a trial to report an epoch.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Give another path.") from None
    write_images({folder / f"{name}{suffix}": figure for name, figure in figures.items()})


def write_images(figures: Mapping[Path, "Figure"]) -> None:
    if not importlib.util.find_spec("kaleido"):
        raise InputError("PNG, SVG and PDF need an extra: pip install 'ans-tune[figures]'.")
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    with contextlib.ExitStack() as stack:
        jobs = [
            {
                "fig": figure,
                "path": stack.enter_context(written_aside(path)),
                "opts": {
                    "format": path.suffix[1:].lower(),
                    "width": figure.layout.width or _WIDTH,
                    "height": figure.layout.height,
                    "scale": 2 if path.suffix.lower() == ".png" else 1,
                },
            }
            for path, figure in figures.items()
        ]
        try:
            # MathJax would be fetched from the network, and no figure uses it.
            kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
        except ChromeNotFoundError:
            raise InputError(
                "PNG, SVG and PDF need Chrome or Chromium. Install one, or run `kaleido_get_chrome`."
            ) from None
