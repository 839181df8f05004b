"""Pictures, and the text in them, in the parser's process."""

import base64
import io
from collections.abc import Generator
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from PIL import ExifTags, Image, ImageOps, ImageSequence

from stepwire.services.documents.limits import (
    MAX_PIXELS,
    MAX_SCANNED_PAGES,
    NEEDS_OCR,
    Unreadable,
    has_ocr,
    require_at_most,
)

Packed: TypeAlias = tuple[str, str, int, int]
"""The bytes in base64, the media type, the width and the height."""

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
"""Pillow knows more, and would start another program for some of them."""
_MOST_BYTES_UNCHANGED = 3_500_000
"""Some providers take at most 5 MB of base64."""

Image.MAX_IMAGE_PIXELS = None  # `_opened` has the limit.


def picture(path: str, longest: int) -> Packed:
    with _opened(path) as image:
        is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        fits = max(image.size) <= longest and Path(path).stat().st_size <= _MOST_BYTES_UNCHANGED
        if fits and is_upright and image.format in ("PNG", "JPEG"):
            image.load()  # Finds damage.
            return base64.b64encode(Path(path).read_bytes()).decode(), f"image/{image.format.lower()}", *image.size
        is_photograph = image.format in ("JPEG", "MPO", "WEBP", "AVIF") or not fits
        image.thumbnail((longest, longest))
        return packed(_upright_on_white(image), "JPEG" if is_photograph else "PNG")


def packed(image: Image.Image, kind: str) -> Packed:
    image.save(data := io.BytesIO(), kind, quality=90)
    return base64.b64encode(data.getvalue()).decode(), f"image/{kind.lower()}", *image.size


def text(path: str) -> Generator[tuple[int, int], None, list[str]]:
    """The text of each page. Only a TIFF, as from a fax or a scanner, has more than one."""
    with _opened(path) as image:
        if not has_ocr():
            raise Unreadable(f"is a picture. {NEEDS_OCR}")
        count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        require_at_most(count, MAX_SCANNED_PAGES, "scanned pages")
        pages = []
        for done, page in zip(range(count), ImageSequence.Iterator(image), strict=False):
            yield done, count
            require_at_most(page.width * page.height, MAX_PIXELS, "pixels")
            pages.append(recognised(_upright_on_white(page)))
        return pages


def recognised(image: Image.Image) -> str:
    """Words that stand level with each other make one line, so that an amount stays beside its label."""
    found = _ocr()(image)
    lines: list[list[tuple[float, str]]] = []
    line_bottom = -1.0
    for box, words in zip(found.boxes if found.txts else (), found.txts or (), strict=True):
        top, bottom = box[:, 1].min(), box[:, 1].max()
        if (top + bottom) / 2 > line_bottom:
            lines.append([])
            line_bottom = bottom
        lines[-1].append((box[:, 0].min(), words))
    return "\n".join(" ".join(words for _, words in sorted(line)) for line in lines)


@cache
def _ocr() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR()


def _opened(path: str) -> Image.Image:
    image = Image.open(path, formats=_FORMATS)
    require_at_most(image.width * image.height, MAX_PIXELS, "pixels")
    return image


def _upright_on_white(image: Image.Image) -> Image.Image:
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
