"""The error that users are meant to see."""


class InputError(ValueError):
    """A file, a path or a setting is wrong. The command line prints it as one line."""
