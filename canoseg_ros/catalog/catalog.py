"""A stored catalog, opened for reading."""

import logging
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from canoseg_ros.arrays import Array
from canoseg_ros.catalog.face import RECIPE, Face, decode_photo
from canoseg_ros.errors import CanosegError
from canoseg_ros.parallel import each
from canoseg_ros.registration.template import Template
from canoseg_ros.storage import Snapshot, Store

if TYPE_CHECKING:
    from canoseg_ros.catalog.index import Index

LOG = logging.getLogger(__name__)
VERSION = 1
TEMPLATES_KEPT = 128


def catalog_store(folder: Path | str) -> Store:
    return Store(Path(folder), "catalog", VERSION)


class Catalog:
    """One revision of a catalog. Photos and the index are read when they are first needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.folder, self.revision = snapshot, snapshot.store.folder, snapshot.revision
        try:
            self.faces = tuple(Face.from_json(stored) for stored in snapshot.content["faces"])
            self.current = snapshot.content["recipe"] == RECIPE
            self.index_name, self.indexed_ids = snapshot.content["index"], snapshot.content["indexed"]
        except (KeyError, TypeError, ValueError) as error:
            raise snapshot.store.damaged(f"its list of faces cannot be read ({error!r})") from error
        self.by_names = {face.names: face for face in self.faces}
        self.by_object: dict[str, list[Face]] = {}
        for face in self.faces:
            self.by_object.setdefault(face.object, []).append(face)
        self.template = lru_cache(TEMPLATES_KEPT)(
            lambda face: Template(face.rectify(decode_photo(snapshot.read(face.photo_file))))
        )

    @classmethod
    def open(cls, folder: Path | str) -> "Catalog":
        return cls(catalog_store(folder).load())

    def photo(self, face: Face) -> Array:
        """The stored copy of a face's photo, as BGRA. It may be smaller than the one supplied."""
        return decode_photo(self.snapshot.read(face.photo_file))

    @cached_property
    def index(self) -> "Index":
        from canoseg_ros.catalog.index import Index  # only searching needs FAISS

        if not self.faces:
            raise CanosegError(f"catalog {self.folder} is empty; add a face with `canoseg catalog add`")
        if self.current:
            index = Index.load(self.snapshot, self.index_name, self.indexed_ids)
            index.hold(lambda face: self.snapshot.read(face.features_file), self.faces)
            return index
        LOG.warning("catalog %s is from another version; `canoseg catalog reindex` makes it open quickly", self.folder)
        described = dict(zip(self.faces, each(lambda face: face.describe(self.photo(face)), self.faces), strict=True))
        index = Index.trained(described.__getitem__, self.faces)
        index.hold(described.__getitem__, self.faces)
        return index
