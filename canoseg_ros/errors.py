"""The errors that users are meant to see."""


class CanosegError(Exception):
    """Bad input or a job that cannot be done. The message names the cause, and is shown without a traceback."""


class Damaged(CanosegError):
    """Stored data that is not as it was written."""
