"""A disk that fills at each point of a write in turn."""

import errno
import os
from itertools import count

import pytest

from canoseg_ros.errors import CanosegError


def failed_writes(write):
    """Call `write` with room for one more file each time, until it succeeds. Yields after every failure."""
    sync = os.fsync
    for last in count():
        calls = count()

        def fsync(descriptor, last=last, calls=calls):
            if next(calls) >= last:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(descriptor)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            try:
                write()
                return
            except CanosegError as error:
                assert "No space left" in str(error)
        yield
