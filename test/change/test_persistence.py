import numpy as np
import pytest

from canoseg_ros.change.persistence import Persistence
from canoseg_ros.change.results import Change, ChangeReport, tight_mask

SPOTS = {
    "a": ("added", {0: (0.2, 0.2), 1: (0.7, 0.7)}),
    "A": ("added", {1: (0.72, 0.69), 2: (0.1, 0.9)}),  # the same, after the camera moved
    "b": ("added", {0: (0.6, 0.2)}),
    "r": ("removed", {0: (0.2, 0.2)}),
}


def report(letters):
    pixels = np.ones((2, 2), bool)
    changes = (Change(SPOTS[name][0], 0.9, tight_mask(pixels, (2, 2)), name, SPOTS[name][1]) for name in letters)
    return ChangeReport("compared", 1.0, tuple(changes), pixels)


@pytest.mark.parametrize(
    ("seen", "reported"),
    [
        ("a,a,a,a", ",,a,a"),
        ("a,A,a", ",,a"),
        ("a,a,,a,a", ",,,,"),
        ("a,b,a,b", ",,,"),
        ("a,a,r", ",,"),
        ("a,ab,ab,ab", ",,a,ab"),
        ("a,a,a,,a", ",,a,,a"),
        ("a,a,a,,,a", ",,a,,,"),
    ],
)
def test_a_change_must_last(seen, reported):
    persistence = Persistence()
    results = [persistence.confirm(report(letters), 3).changes for letters in seen.split(",")]
    assert ",".join("".join(change.instance for change in changes) for changes in results) == reported


def test_it_starts_afresh_when_time_goes_back():
    persistence = Persistence()
    assert [len(persistence.confirm(report("a"), 2, stamp_s).changes) for stamp_s in (5, 6, 1, 2)] == [0, 1, 0, 1]
