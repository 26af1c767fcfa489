"""The spots of a matched frame that deserve a second look."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.change.grids import blob_at, border_share, grown
from canoseg_ros.change.matching import Link, Match
from canoseg_ros.change.results import Kind

MIN_CONTRAST = 0.11
LARGE, LARGE_PROMISE = 60, 0.2  # the patches that fill half an area, and the least promise of so many
MIN_PROMISE = {"added": 0.05, "removed": 0.17}
MIN_REMOVAL_SUPPORT = 10  # only the flow says where a removed object would be


@dataclass(frozen=True, eq=False)
class Suspect:
    kind: Kind
    patches: Array  # (rows, columns) bool
    promise: float  # by how much its strangest patches exceed their surroundings, less the doubts
    link: Link  # to the view that shows the spot best


def _contrast(strangeness: Floats, seen: Array) -> Floats:
    """Viewpoint and light make whole areas strange. An object stands out from its area, unless it fills it."""
    return strangeness - np.minimum(ndimage.median_filter(strangeness, 11), 1.5 * np.median(strangeness[seen]) + 0.02)


def _blobs(contrast: Floats, seen: Array) -> Iterator[tuple[Array, float]]:
    """Patches and promise."""
    free = ndimage.binary_dilation(seen)
    while (left := contrast * (free & seen)).max() > MIN_CONTRAST:
        blob = blob_at((contrast > 0.55 * left.max()) & free, np.unravel_index(left.argmax(), left.shape))
        free &= ~grown(blob)
        if (top := np.sort(contrast[blob])[-3:].sum() / 3) > MIN_CONTRAST:
            yield blob, float(top - _doubt(blob, seen))


def _doubt(blob: Array, seen: Array) -> float:
    """Slivers along the border, and the rim of what T1 never saw, are strange for lack of context."""
    return 0.3 * border_share(blob) + 0.35 * (1 - seen[grown(blob, 2)].mean())


def _large_blobs(strangeness: Floats, seen: Array) -> Iterator[tuple[Array, float]]:
    """Objects too large to stand out from their own area: they must stand out from the whole frame."""
    usual = np.median(strangeness[seen])
    numbers, count = ndimage.label((ndimage.gaussian_filter(strangeness, 1) > 1.6 * usual + 0.12) & seen)
    for blob in (numbers == number for number in range(1, count + 1)):
        if blob.sum() >= LARGE:
            yield blob, float(strangeness[blob].mean() - usual - _doubt(blob, seen))


def joined(suspects: list[Suspect]) -> list[Suspect]:
    """Suspects of one kind that overlap become one."""
    kept: list[Suspect] = []
    for suspect in suspects:
        for other in [
            other for other in kept if other.kind == suspect.kind and (other.patches & suspect.patches).any()
        ]:
            kept.remove(other)
            suspect = replace(other, patches=other.patches | suspect.patches)
        kept.append(suspect)
    return kept


def find_suspects(match: Match) -> list[Suspect]:
    """Where the frame shows what T1 does not, and the reverse. The most promising come first."""
    added = _contrast(match.novelty, match.seen)
    support = np.stack([link.support for link in match.links])
    missing = np.stack([_contrast(link.missing, match.seen) for link in match.links])
    # An object may be hidden in some views, so the one that misses it most has half the say.
    say = support / (match.support + 1e-6)
    removed = (np.average(missing, axis=0, weights=say**2 + 1e-6) + (missing * np.minimum(2 * say, 1)).max(0)) / 2
    large = [found for found in _large_blobs(match.novelty_anywhere, match.seen) if found[1] > LARGE_PROMISE]
    suspects = [
        Suspect("added", blob, promise, match.links[support[:, blob].mean(1).argmax()])
        for blob, promise in (*large, *_blobs(added, match.seen))
    ] + [
        Suspect("removed", blob, promise, match.links[(support * missing)[:, blob].mean(1).argmax()])
        for blob, promise in _blobs(removed, match.seen)
        # What is behind a new object is hidden, not gone.
        if removed[blob].mean() > added[blob].mean() and match.support[blob].mean() > MIN_REMOVAL_SUPPORT
    ]
    return sorted((s for s in suspects if s.promise > MIN_PROMISE[s.kind]), key=lambda s: -s.promise)
