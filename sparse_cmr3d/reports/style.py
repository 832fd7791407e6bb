"""What every report shares: a class's colour, and how users' text is shown."""

import colorsys

import numpy as np

INK, MUTED, RULE = "#1f2933", "#66727f", "#d9dee4"

# All dark enough for white lettering. Classes that often stand together are far apart in hue.
PALETTE = bytes.fromhex(
    "1f77b4 8e44ad e8590c c2185b 2b9348 00897b 3f51d8 8d5524 d6249f"
    "b58900 d62728 7a8b12 0b4f6c e5647f 5e35b1 0aa2c0 1b5e20 5f6b7a"
    "7b3f61 263238 9e7b4f 1a237e a63603 4f8f7a 6d5f00 9b6fd0 5a1414 58a01e 4a7ba6 b0707a"
)


def class_colors(count: int) -> np.ndarray:
    """(count, 3) from 0 to 1. Past the palette, hues step by the golden ratio."""
    listed = np.frombuffer(PALETTE, np.uint8).reshape(-1, 3) / 255
    more = [colorsys.hsv_to_rgb(i * 0.618 % 1, 0.8, 0.75 - i % 3 / 8) for i in range(count)]
    return np.array([*listed, *more][:count]).reshape(-1, 3)


def class_hex_colors(count: int) -> list[str]:
    """The same, as ``#rrggbb``."""
    return [f"#{row.tobytes().hex()}" for row in (255 * class_colors(count)).round().astype("u1")]


def printable(text: str, limit: int | None = None) -> str:
    """Text without control characters or undecodable bytes, cut to ``limit`` characters."""
    text = "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text)
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
