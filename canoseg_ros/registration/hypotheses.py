"""Groups of matches that agree on where one face is."""

from dataclasses import dataclass

import numpy as np

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.parallel import inline, kernel

FEWEST_VOTES = 0.3
PATCH_PX = 4.0  # how far from its centre a match's own axes are trusted, in its level's pixels


@dataclass(frozen=True, eq=False)
class Matches:
    """Keypoints of a frame, each paired with features of the catalog."""

    face: Array  # (n,) numbers in the index
    weight: Floats  # (n,) 0 to 1
    spot: Array  # (n,) the same for all matches of one keypoint
    in_face: Floats  # (n, 2, 3) local axes
    in_frame: Floats  # (n, 2, 3)

    @classmethod
    def join(cls, parts: list["Matches"]) -> "Matches":
        """Matches of separate keypoints as one set, sorted by face, then best first."""
        parts = [
            cls(np.zeros(0, int), np.zeros(0, np.float32), np.zeros(0, int), *np.zeros((2, 0, 2, 3), np.float32)),
            *parts,
        ]
        face, weight, spot, in_face, in_frame = map(
            np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)
        )
        spot = spot * len(parts) + np.repeat(np.arange(len(parts)), [len(part.spot) for part in parts])
        return cls(face, weight, spot, in_face, in_frame)[np.argsort(face - 0.5 * weight)]

    def __getitem__(self, which: Array | slice) -> "Matches":
        return Matches(
            self.face[which], self.weight[which], self.spot[which], self.in_face[which], self.in_frame[which]
        )


@inline
def _add(sums: Floats, in_face: Floats, in_frame: Floats, weight: float) -> None:
    """Add a match's centre and both axes to the normal equations of an affine map."""
    for column in range(3):
        u, v, one = in_face[0, column], in_face[1, column], 1.0 if column == 2 else 0.0
        w = weight if column == 2 else weight * PATCH_PX**2
        for row, value in enumerate((w * u, w * v, w * one)):
            sums[row, 0] += value * u
            sums[row, 1] += value * v
            sums[row, 2] += value * one
            sums[row, 3] += value * in_frame[0, column]
            sums[row, 4] += value * in_frame[1, column]


@inline
def _solve(sums: Floats, affine: Floats) -> None:
    for pivot in range(3):
        for row in range(3):
            factor = 0.0 if row == pivot else sums[row, pivot] / sums[pivot, pivot]
            for column in range(5):
                sums[row, column] -= factor * sums[pivot, column]
    for row in range(3):
        affine[0, row], affine[1, row] = sums[row, 3] / sums[row, row], sums[row, 4] / sums[row, row]


@kernel
def _grow(face: Array, weight: Floats, spot: Array, in_face: Floats, in_frame: Floats) -> tuple[Array, Floats, Floats]:
    count = len(face)
    us, vs, xs, ys = (
        in_face[:, 0, 2].copy(),
        in_face[:, 1, 2].copy(),
        in_frame[:, 0, 2].copy(),
        in_frame[:, 1, 2].copy(),
    )
    sizes = in_frame[:, 0, 0] ** 2 + in_frame[:, 1, 0] ** 2  # squared pixel size of the keypoint's level
    seeds, affines, votes = np.empty(count, np.int64), np.zeros((count, 3, 3)), np.empty(count)
    used, near, counted = np.zeros(count, np.bool_), np.empty(count, np.bool_), np.full(spot.max() + 1, -1)
    members, best_total = np.empty(count, np.int64), np.zeros(count)
    sums, found, start, end, visit = np.empty((3, 5)), 0, 0, 0, 0
    for seed in range(count):
        if seed == end:
            start = end
            while end < count and face[end] == face[start]:
                end += 1
        if used[seed]:
            continue
        affine, total = affines[found], 0.0
        sums[:] = 0
        _add(sums, in_face[seed], in_frame[seed], 1.0)
        _solve(sums, affine)
        face_us, face_vs, face_xs, face_ys = us[start:end], vs[start:end], xs[start:end], ys[start:end]
        face_sizes = sizes[start:end]
        for slack in (0.3, 0.16, 0.1, 0.07):  # error allowed per pixel of distance from the seed
            a, b, c = np.float32(affine[0, 0]), np.float32(affine[0, 1]), np.float32(affine[0, 2])
            d, e, f = np.float32(affine[1, 0]), np.float32(affine[1, 1]), np.float32(affine[1, 2])
            x, y, share = xs[seed], ys[seed], np.float32(slack * slack)
            for k in range(end - start):
                dx, dy = (
                    a * face_us[k] + b * face_vs[k] + c - face_xs[k],
                    d * face_us[k] + e * face_vs[k] + f - face_ys[k],
                )
                apart = (face_xs[k] - x) * (face_xs[k] - x) + (face_ys[k] - y) * (face_ys[k] - y)
                near[k] = dx * dx + dy * dy < share * apart + np.float32(6) * face_sizes[k]
            sums[:] = 0
            visit, agreeing, total = visit + 1, 0, 0.0
            for k in range(start, end):
                if not near[k - start]:
                    continue
                twist = 0.0
                for axis in range(2):
                    u, v = in_face[k, 0, axis], in_face[k, 1, axis]
                    twist += (a * u + b * v - in_frame[k, 0, axis]) ** 2 + (d * u + e * v - in_frame[k, 1, axis]) ** 2
                if twist < 0.55 * sizes[k]:
                    used[k] |= slack < 0.2
                    if counted[spot[k]] != visit:
                        counted[spot[k]], agreeing, total = visit, agreeing + 1, total + weight[k]
                        members[agreeing - 1] = k
                        _add(sums, in_face[k], in_frame[k], weight[k] / sizes[k])
            if agreeing < 2:
                break
            _solve(sums, affine)
        fresh = 0.0  # matches that a better group holds do not vote again
        for member in range(agreeing):
            k = members[member]
            if best_total[k] < 0.9 * total:
                fresh, best_total[k] = fresh + weight[k], total
        if fresh > FEWEST_VOTES:
            affine[2, 2], seeds[found], votes[found] = 1, seed, fresh
            found += 1
    return face[seeds[:found]], affines[:found], votes[:found]


def propose(matches: Matches) -> tuple[Array, Floats, Floats]:
    """Face numbers, affine frame_from_face maps and votes. The matches must be sorted by face, then best first."""
    if not len(matches.face):
        return matches.face, np.zeros((0, 3, 3)), np.zeros(0)
    return _grow(matches.face, matches.weight, matches.spot, matches.in_face, matches.in_frame)
