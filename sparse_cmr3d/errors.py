"""The error that users are meant to see."""

from numbers import Real


class InputError(ValueError):
    """A file, a path or a setting is wrong. The command line prints it as one line."""


def check_fraction(value: object, name: str = "the threshold") -> float:
    """The value as a float, if it is a number from 0 to 1."""
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise InputError(f"{name} is a number from 0 to 1, not {value!r}")
    return float(value)
