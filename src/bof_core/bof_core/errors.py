"""The error that users are meant to read."""


class BofError(Exception):
    """Bad input or a fault of the rig. The message is one line that names the cause."""
