"""A matplotlib figure laid out in pixels, with no pyplot and no global backend."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import IdentityTransform
from PIL import Image

from sparse_cmr3d.reports.style import INK, printable
from sparse_cmr3d.runtime.files import replacing

DPI = 100
PIXELS = IdentityTransform()
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # users' text is not TeX


def new_figure(width: int, height: int) -> Figure:
    figure = Figure((width / DPI, height / DPI), DPI, facecolor="white")
    FigureCanvasAgg(figure)
    return figure


def write(figure: Figure, x: float, y: float, text: str, size: float, **style: Any) -> None:
    """Text at a pixel, counted from the bottom left."""
    style = {"color": INK, "va": "center_baseline", **style}
    figure.text(x, y, printable(text), fontsize=size, transform=PIXELS, **LITERAL, **style)


def pixels_of(figure: Figure) -> np.ndarray:
    """(height, width, 3) uint8."""
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def load_fonts() -> None:
    """Pay now for what makes a process's first picture slow."""
    figure = new_figure(10, 10)
    for weight in "normal", "bold":
        write(figure, 0, 0, "0", 9, weight=weight)
    Image.fromarray(pixels_of(figure)).save(io.BytesIO(), "png")


def save_png(path: Path, figure: Figure) -> None:
    # `savefig` would follow the user's matplotlibrc, which can rescale a layout made in pixels.
    with replacing(path) as partial:
        Image.fromarray(pixels_of(figure)).save(partial, "png", compress_level=1)
