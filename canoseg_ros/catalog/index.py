"""One searchable index over the features of all faces."""

from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import faiss
import numpy as np
import safetensors.numpy
from tqdm import tqdm

from canoseg_ros.arrays import Array, Floats
from canoseg_ros.catalog.face import Face
from canoseg_ros.parallel import together
from canoseg_ros.registration.descriptors import LENGTH
from canoseg_ros.registration.features import Features
from canoseg_ros.registration.hypotheses import Matches
from canoseg_ros.registration.template import SKETCH_BYTES
from canoseg_ros.storage import Draft, Snapshot

LIST_LENGTH = 700  # features per list, in large catalogs
MANY_LISTS = 6000
NEIGHBOURS = 5
FARTHEST = 0.75  # squared distance between the descriptors of a match
TABLES = ("axes", "counts", "sketches", "grids")
Reader = Callable[[Face], bytes]  # gives the content of a face's features file


def _load(read: Reader, face: Face) -> dict[str, Array]:
    stored = safetensors.numpy.load(read(face))
    return {**stored, "vectors": stored["vectors"].astype(np.float32) / 255}


class Index:
    """Faces are numbered in the order that they were added. A removed face keeps its number, and matches nothing."""

    def __init__(self, vectors: faiss.Index, ids: list[str], tables: dict[str, Array]) -> None:
        self._vectors, self.ids = vectors, ids
        lists = faiss.extract_index_ivf(vectors)
        lists.nprobe = 4 if lists.nlist < 2000 else 8
        if lists.nlist >= MANY_LISTS:
            faiss.extract_index_ivf(lists.quantizer).nprobe = 12
        self._axes, self._counts, self.sketches, self.grids = (tables[name] for name in TABLES)
        self.faces: list[Face | None] = []

    @classmethod
    def trained(cls, read: Reader, faces: Sequence[Face]) -> "Index":
        """An empty index whose lists suit these faces."""
        rng, sample, features = np.random.default_rng(0), [], 0.0
        drawn = [faces[k] for k in rng.permutation(len(faces))[:1500]]
        for face in drawn:
            own = _load(read, face)["vectors"]
            features += len(own) * len(faces) / len(drawn)
            sample.append(rng.permutation(own)[: max(270, 30_000 // len(drawn))])
        points = np.concatenate(sample)
        lists = int(min(max(1.5 * np.sqrt(features), features / LIST_LENGTH), len(points) / 16 + 1))
        # Many lists are themselves searched by their codes, and very many through lists of lists.
        coarse = "" if lists < 64 else "(PQ32x4fs)" if lists < MANY_LISTS else "(IVF128,PQ32x4fs)"
        vectors = faiss.index_factory(LENGTH, f"IVF{lists}{coarse},PQ32x4fs")
        inverted: Any = faiss.downcast_index(vectors)
        inverted.cp.niter, inverted.cp.min_points_per_centroid, inverted.cp.max_points_per_centroid = 5, 1, 40
        if coarse:
            faiss.downcast_index(inverted.quantizer).pq.cp.min_points_per_centroid = 1  # type: ignore[attr-defined]
        vectors.train(np.resize(points, (max(len(points), 1024), LENGTH)))  # the codebooks want this many
        sketches = np.zeros((0, SKETCH_BYTES), np.uint8)
        empty = (np.zeros((0, 2, 3), np.float16), np.zeros(0, np.int64), sketches, np.zeros((0, 2), np.int64))
        return cls(vectors, [], dict(zip(TABLES, empty, strict=True)))

    @classmethod
    def load(cls, snapshot: Snapshot, name: str, ids: list[str]) -> "Index":
        parsers: dict[str, Callable[[BinaryIO], Any]] = {
            "faiss": lambda file: faiss.read_index(faiss.PyCallbackIOReader(file.read)),  # type: ignore[attr-defined]
            "tables": lambda file: safetensors.numpy.load_file(file.name),
        }

        def parse(ending: str) -> Any:
            with snapshot.open(f"{name}.{ending}") as file:
                return parsers[ending](file)

        vectors, tables = together(parse, parsers)
        return cls(vectors, list(ids), tables)

    def save(self, draft: Draft, name: str) -> None:
        tables = (self._axes, self._counts, self.sketches, self.grids)
        draft.put(f"{name}.faiss", faiss.serialize_index(self._vectors).data)
        draft.put(f"{name}.tables", safetensors.numpy.save(dict(zip(TABLES, tables, strict=True))))

    def hold(self, read: Reader, faces: Sequence[Face], progress: bool = False) -> None:
        """Make exactly these faces searchable, adding those that are new."""
        known, by_id = set(self.ids), {face.features_id: face for face in faces}
        if new := [face for face in faces if face.features_id not in known]:
            axes, grids, waiting = [], [], []
            sketches = np.zeros((len(new), self.sketches.shape[1]), np.uint8)
            for number, face in enumerate(tqdm(new, "Indexing", unit="face", disable=None if progress else True)):
                stored = _load(read, face)
                axes.append(stored["axes"])
                grids.append(stored["grid"])
                sketches[number] = stored["sketch"]
                waiting.append(stored["vectors"])
                if len(waiting) == 200 or number == len(new) - 1:
                    self._vectors.add(np.concatenate(waiting))
                    waiting.clear()
            self.ids += [face.features_id for face in new]
            self._axes = np.concatenate([self._axes, *axes])
            self._counts = np.concatenate([self._counts, [len(part) for part in axes]])
            self.sketches, self.grids = (
                np.concatenate([self.sketches, sketches]),
                np.concatenate([self.grids, grids]),
            )
        self.faces = [by_id.get(features_id) for features_id in self.ids]
        self.numbers = {face.names: number for number, face in enumerate(self.faces) if face}
        self.loosely_cropped = np.array([bool(face and face.loosely_cropped) for face in self.faces])
        self._ends, self._held = np.cumsum(self._counts), np.array([face is not None for face in self.faces])

    def search(self, features: Features) -> Matches:
        """The nearest features of any face to each keypoint. There is no ratio test: faces may share a print."""
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)  # holds for the calling thread alone
        distances, found = self._vectors.search(features.vectors, NEIGHBOURS)
        faiss.omp_set_num_threads(threads)
        spot, rank = np.nonzero((distances < FARTHEST) & (found >= 0))
        found, weight = found[spot, rank], _weigh(distances[spot, rank])
        face = np.searchsorted(self._ends, found, side="right")
        return Matches(
            face, weight, spot, self._axes.take(found, axis=0).astype(np.float32), features.axes.take(spot, axis=0)
        )[self._held[face]]


def _weigh(distances: Floats) -> Floats:
    return np.minimum(1.9 - 2 * distances, 1) ** 2
