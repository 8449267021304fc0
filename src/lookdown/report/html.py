"""Self-contained HTML pages, from the templates beside this file."""

import base64
import io
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from PIL import Image

from lookdown.files import atomic

_TEMPLATES = Environment(
    loader=PackageLoader("lookdown.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: object) -> str:
    """Fill in a template. Every value is escaped; inside a script, pass it through the `tojson` filter."""
    return _TEMPLATES.get_template(template).render(values)


def write_page(out: Path, template: str, /, **values: object) -> None:
    """As `render`, streamed atomically into a file."""
    with atomic(out) as scratch:
        _TEMPLATES.get_template(template).stream(values).dump(str(scratch), "utf-8", "replace")


def is_our_page(path: Path) -> bool:
    """Whether a file begins as the templates do, with lookdown as its generator, so that it may be replaced."""
    try:
        with path.open("rb") as page:
            return b'<meta name="generator" content="lookdown"' in page.read(256)
    except OSError:
        return False


def data_uri(pixels: NDArray[np.uint8], quality: int = 85) -> str:
    """(H, W) or (H, W, 3) pixels as the address of an embedded JPEG."""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "jpeg", quality=quality, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getbuffer()).decode()}"
