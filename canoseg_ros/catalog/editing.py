"""Every write to a catalog. Each is atomic, and describes only the photos that are new to it."""

import hashlib
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm

from canoseg_ros.arrays import Array
from canoseg_ros.catalog.catalog import Catalog, catalog_store
from canoseg_ros.catalog.face import RECIPE, Face, decode_photo, encode_photo
from canoseg_ros.catalog.index import Index
from canoseg_ros.catalog.outline import SHAPE_TOLERANCE, Outline, first_outline, misfit
from canoseg_ros.catalog.photos import FacePhoto, check_name
from canoseg_ros.errors import CanosegError, Damaged
from canoseg_ros.frames.images import read_photo
from canoseg_ros.parallel import each, pool_only
from canoseg_ros.registration.template import Template
from canoseg_ros.storage import Draft

STORED_PX = 1024  # longest side of a stored photo
SMALLEST_PX = 24
FAINTEST_CONTRAST = 0.8  # grey levels; under this a print is lost in any camera's noise
UNINDEXED_FACES = 64  # up to this many new faces are added to the stored index each time that it is opened


@dataclass(frozen=True)
class Edit:
    """The catalog after a write, and what the user should know about its photos."""

    catalog: Catalog
    warnings: list[str]


def _prepare(photo: FacePhoto) -> tuple[Array, tuple[int, int]]:
    """The photo as it is stored, and the size that it had."""
    bgra = read_photo(photo.path)
    height, width = bgra.shape[:2]
    scale = min(STORED_PX / max(width, height), 1)
    if scale * min(width, height) < SMALLEST_PX:
        raise CanosegError(f"{photo.path}: a photo of {width}×{height} pixels is too small or too narrow to recognise")
    return cv2.resize(bgra, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), (width, height)


def _shape_warning(photo: FacePhoto, face: Face) -> str:
    """Refuse a size that contradicts the photo, unless the photo may just show more than the face."""
    aspect, size_m = face.outline.aspect(face.photo_size), face.size_m
    if not size_m or face.outline.source == "learned" or misfit(aspect, size_m) <= SHAPE_TOLERANCE:
        return ""
    problem = f"{photo.path}: {1000 * size_m[0]:g}×{1000 * size_m[1]:g} mm does not have the photo's shape"
    if face.outline.source == "background" and misfit(1 / aspect, size_m) <= SHAPE_TOLERANCE:
        raise CanosegError(f"{problem}; width and height look swapped")
    if not face.outline.provisional:
        return f"{problem}; check the size, unless the photo was taken at a slant"
    advice = "swap width and height, " if misfit(1 / aspect, size_m) <= SHAPE_TOLERANCE else "correct the size, "
    return f"{problem}, so its mask is provisional and its size unused; {advice}crop the photo, or run `canoseg train`"


class _Editor:
    """One write in progress."""

    def __init__(self, draft: Draft, before: Catalog | None, progress: bool) -> None:
        self.draft, self.before, self.progress = draft, before, progress
        self.warnings: list[str] = []

    def _read(self, face: Face) -> bytes:
        return (self.draft.store.data / face.features_file).read_bytes()

    def _reuse(self, name: str) -> bytes | None:
        """A sound file of the old catalog, or one that an interrupted write left, now part of the draft."""
        with suppress(CanosegError, FileNotFoundError):
            if self.before and name in self.before.snapshot.checksums:
                data = self.before.snapshot.read(name)
                self.draft.keep(self.before.snapshot, name)
            else:
                data = (self.draft.store.data / name).read_bytes()
                self.draft.put(name, data)
            return data
        return None

    def _describe(self, face: Face, photo: bytes) -> None:
        if self._reuse(face.features_file) is None:
            self.draft.put(face.features_file, face.describe(decode_photo(photo)))

    def enrol(self, photos: Sequence[FacePhoto]) -> list[Face]:
        known = {face.photo_id: face for face in self.before.faces} if self.before else {}
        photo_ids = list(each(_hash_of, photos))
        first_with = {photo_id: number for number, photo_id in reversed(list(enumerate(photo_ids)))}

        def enrol_one(number: int) -> Face:
            photo, photo_id = photos[number], photo_ids[number]
            names, old = (check_name(photo.object), check_name(photo.face)), known.get(photo_id)
            owner = first_with[photo_id] == number  # equal photos share one file, which one thread writes
            stored = self._reuse(f"{photo_id}.photo") if old and owner else None
            if old and stored and (old.outline.source == "learned" or old.size_m == photo.size_m):
                face = Face.of(names, photo.size_m, photo_id, old.photo_size, old.outline)
            else:
                bgra, size = _prepare(photo)
                outline = old.outline if old and old.outline.source == "learned" else first_outline(bgra, photo.size_m)
                face, stored = Face.of(names, photo.size_m, photo_id, size, outline), encode_photo(bgra)
                if Template(face.rectify(bgra)).contrast(0.97) < FAINTEST_CONTRAST:
                    raise CanosegError(f"{photo.path}: the face is too plain to recognise; retake it or leave it out")
                if owner:
                    self.draft.put(face.photo_file, stored)
            if warning := _shape_warning(photo, face):
                self.warnings.append(warning)
            self._describe(face, stored)
            return face

        done = each(enrol_one, range(len(photos)))
        return list(tqdm(done, "Describing", len(photos), unit="face", disable=None if self.progress else True))

    def carry(self, faces: Sequence[Face]) -> list[Face]:
        """Keep faces of the old catalog. Those with a new outline, or from another version, are described again."""
        assert self.before
        snapshot = self.before.snapshot
        faces = list(faces) if self.before.current else [face.with_outline(face.outline) for face in faces]
        changed = [face for face in faces if face.features_file not in snapshot.checksums]
        self.draft.keep(snapshot, *(face.photo_file for face in faces))
        self.draft.keep(snapshot, *(face.features_file for face in faces if face.features_file in snapshot.checksums))
        list(each(lambda face: self._describe(face, snapshot.read(face.photo_file)), changed))
        return faces

    def commit(self, faces: list[Face], reindex: bool = False) -> Edit:
        faces, before = sorted(faces, key=lambda face: face.names), self.before
        ids = {face.features_id for face in faces}
        content: dict[str, Any] = {"index": "", "indexed": [], "trained_on": 0}
        if before and not reindex:
            content = {key: before.snapshot.content[key] for key in content}
        indexed = content["indexed"]
        # The index is trained again only once the catalog has doubled, or a third of what it holds is gone.
        fits = len(ids) <= 2 * content["trained_on"] and len(ids.intersection(indexed)) > 2 * len(indexed) / 3
        if before and fits and len(ids.difference(indexed)) <= UNINDEXED_FACES:
            self.draft.keep(before.snapshot, f"{before.index_name}.faiss", f"{before.index_name}.tables")
        elif faces:
            if before and fits:
                index = Index.load(before.snapshot, before.index_name, indexed)
            else:
                index, content["trained_on"] = Index.trained(self._read, faces), len(faces)
            index.hold(self._read, faces, self.progress)
            index.save(self.draft, name := uuid.uuid4().hex)
            content.update(index=name, indexed=index.ids)
        content.update(recipe=RECIPE, faces=[face.to_json() for face in faces])
        return Edit(Catalog(self.draft.commit(content)), sorted(self.warnings))


def _hash_of(photo: FacePhoto) -> str:
    try:
        return hashlib.sha256(photo.path.read_bytes()).hexdigest()[:24]
    except OSError as error:
        raise CanosegError(f"{photo.path}: cannot read the photo ({error.strerror})") from error


@contextmanager
def _editing(folder: Path | str, progress: bool = False, replacing: bool = False) -> Iterator[_Editor]:
    store = catalog_store(folder)
    with store.edit() as draft, pool_only():
        try:
            before = Catalog(store.load()) if store.manifest.exists() else None
        except Damaged:
            if not replacing:
                raise
            before = None
        yield _Editor(draft, before, progress)


def build_catalog(photos: Sequence[FacePhoto], folder: Path | str, progress: bool = False) -> Edit:
    """Make a catalog of exactly these photos. Outlines that were learned for unchanged photos are kept."""
    if not photos:
        raise CanosegError(f"there are no photos to build catalog {folder} from")
    with _editing(folder, progress, replacing=True) as editor:
        return editor.commit(editor.enrol(photos), reindex=True)


def add_faces(folder: Path | str, photos: Sequence[FacePhoto], progress: bool = False) -> Edit:
    """Add faces, or replace those with the same names. A missing catalog is created."""
    with _editing(folder, progress) as editor:
        added = {face.names: face for face in editor.enrol(photos)}
        kept = editor.carry([face for face in editor.before.faces if face.names not in added]) if editor.before else []
        return editor.commit([*kept, *added.values()])


@contextmanager
def _changing(folder: Path | str, progress: bool = False) -> Iterator[tuple[_Editor, Catalog]]:
    catalog_store(folder).load()  # a mistyped path must not become a folder
    with _editing(folder, progress) as editor:
        assert editor.before
        yield editor, editor.before


def remove_object(folder: Path | str, object: str, face: str | None = None) -> Edit:
    """Remove an object, or one of its faces."""
    names = (check_name(object), check_name(face)) if face else (check_name(object),)
    with _changing(folder) as (editor, before):
        kept = [other for other in before.faces if other.names[: len(names)] != names]
        if len(kept) == len(before.faces):
            raise CanosegError(f"catalog {folder} has no {'/'.join(names)}; `canoseg catalog list` shows what it has")
        return editor.commit(editor.carry(kept))


def set_outlines(folder: Path | str, outlines: Mapping[str, Outline], progress: bool = False) -> Edit:
    """Give photos, named by `Face.photo_id`, new outlines."""
    with _changing(folder, progress) as (editor, before):
        faces = [
            face.with_outline(outlines[face.photo_id]) if face.photo_id in outlines else face for face in before.faces
        ]
        return editor.commit(editor.carry(faces))


def reindex(folder: Path | str, progress: bool = False) -> Edit:
    """Rebuild the index from what the catalog holds."""
    with _changing(folder, progress) as (editor, before):
        return editor.commit(editor.carry(before.faces), reindex=True)
