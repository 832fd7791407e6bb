"""Class names as people type them."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches


def tidy(name: str) -> str:
    """Without stray spaces or invisible characters, and with its accents composed."""
    visible = "".join(char for char in name if unicodedata.category(char) != "Cf")
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def spelling(name: str) -> str:
    """What "Garbage bin", "garbage_bin" and "garbagebin" have in common."""
    return re.sub(r"[ _-]", "", tidy(name).casefold())


def find_class(name: str, classes: Sequence[str]) -> int | None:
    """The index of the class of this name, or else of the only one that is spelt like it."""
    if name in classes:
        return classes.index(name)
    alike = [index for index, known in enumerate(classes) if spelling(known) == spelling(name)]
    return alike[0] if len(alike) == 1 else None


def choices(name: str, classes: Sequence[str]) -> str:
    """The end of a message about a name that is no class."""
    close = get_close_matches(name.casefold(), classes, 1, 0.75)
    advice = f"did you mean {close[0]}? The" if close else "the"
    return f"{advice} classes are {', '.join(classes)}"
