"""Which files are images. One that is not known for an image would be left out of the data."""

import re
from pathlib import Path

from ans_tune.errors import InputError

SPELLED = "JPEG, PNG, HEIC, AVIF, WebP, TIFF, JPEG 2000, BMP, GIF, TGA, QOI or PPM"
COMMON_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_READ = "jpe jif jfi pjp pjpeg mpo apng dib heic heif hif avif jp2 j2k jpx jpf pbm pnm pfm tga qoi pcx"
_RAW = "3fr arw cr2 cr3 crw dng erf iiq kdc mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
_NOT_READ = f"{_RAW} jxl jxr wdp bpg exr hdr psd xcf svg dcm fits"
_WITHOUT_DECODER = tuple(f".{one}" for one in _NOT_READ.split())
SUFFIXES = (*COMMON_SUFFIXES, *(f".{one}" for one in _READ.split()), *_WITHOUT_DECODER)
_SIGNATURES = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0{4}|....jP  |....JXL "
    rb"|....ftyp(avi[fs]|hei[cxms]|m[is]f1)",
    re.DOTALL,
)


def is_image(file: Path) -> bool:
    """By its suffix or, since downloads often lack one, by its first bytes. It may have no decoder."""
    if file.suffix.lower() in SUFFIXES:
        return True
    if not file.is_file():
        return False
    try:
        with file.open("rb") as opened:
            return bool(_SIGNATURES.match(opened.read(16)))
    except OSError:
        return False


def has_decoder(file: Path) -> bool:
    return file.suffix.lower() not in _WITHOUT_DECODER


def require_decoder(file: Path) -> None:
    """Many a camera's raw file would open as a TIFF, and give its small preview."""
    if not has_decoder(file):
        raise InputError(
            f"Cannot read {file}: there is no decoder for {file.suffix} images. Convert it to JPEG or PNG, or "
            "remove it."
        )
