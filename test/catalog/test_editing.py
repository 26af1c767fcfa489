import json

import cv2
import numpy as np
import pytest
from scenes import SIZE_M, catalog_of, panel, print_of, shoot

from canoseg_ros.catalog import editing
from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.catalog.checking import check_catalog
from canoseg_ros.catalog.editing import add_faces, build_catalog, reindex, remove_object
from canoseg_ros.catalog.face import Face
from canoseg_ros.catalog.photos import FacePhoto
from canoseg_ros.errors import CanosegError
from canoseg_ros.registration.registrar import Registrar

PRINTS = {f"{seed:03}": print_of(seed) for seed in range(5)}


@pytest.fixture
def catalog(tmp_path):
    return catalog_of(tmp_path, dict(list(PRINTS.items())[:4]))


def photo_of(folder, name, image=None, size_m=SIZE_M):
    cv2.imwrite(str(folder / f"{name}.png"), PRINTS[name] if image is None else image)
    return FacePhoto(name, "front", folder / f"{name}.png", size_m)


def found_in(folder):
    frame, _ = shoot(*(panel(image, 0.12 * (k - 2), z=0.7) for k, image in enumerate(PRINTS.values())))
    return sorted(found.object for found in Registrar(Catalog.open(folder)).register(frame))


def test_adding_and_removing_leave_the_stored_index_alone(catalog, tmp_path):
    add_faces(catalog.folder, [photo_of(tmp_path, "004")])
    after = remove_object(catalog.folder, "001").catalog
    assert after.index_name == catalog.index_name
    assert found_in(catalog.folder) == ["000", "002", "003", "004"]


def test_many_additions_are_folded_into_the_stored_index(catalog, tmp_path, monkeypatch):
    monkeypatch.setattr(editing, "UNINDEXED_FACES", 0)
    assert len(add_faces(catalog.folder, [photo_of(tmp_path, "004")]).catalog.indexed_ids) == 5
    assert found_in(catalog.folder) == list(PRINTS)


def test_a_catalog_can_be_emptied_and_filled_again(catalog, tmp_path):
    for face in catalog.faces:
        remove_object(catalog.folder, face.object)
    with pytest.raises(CanosegError, match="is empty"):
        found_in(catalog.folder)
    add_faces(catalog.folder, [photo_of(tmp_path, "002")])
    assert found_in(catalog.folder) == ["002"]


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.full((390, 260, 3), 170, np.uint8), "too plain"),
        (np.random.default_rng(0).normal(170, 2, (390, 260, 3)).astype(np.uint8), "too plain"),
        (PRINTS["004"][:20, :14], "too small"),
        (None, "cannot read"),
    ],
)
@pytest.mark.parametrize("write", [add_faces, lambda folder, photos: build_catalog(photos, folder)])
def test_a_bad_photo_is_named_and_leaves_the_catalog_whole(catalog, tmp_path, image, cause, write):
    bad = photo_of(tmp_path, "004", image)
    if image is None:
        bad.path.write_bytes(bad.path.read_bytes()[:200])
    with pytest.raises(CanosegError, match=rf"004\.png.*{cause}"):
        write(catalog.folder, [bad])
    assert Catalog.open(catalog.folder).revision == catalog.revision
    assert len(found_in(catalog.folder)) == 4


def test_an_interrupted_build_resumes(tmp_path, monkeypatch):
    photos, described, describe = [photo_of(tmp_path, name) for name in PRINTS], [], Face.describe
    monkeypatch.setattr(Face, "describe", lambda face, photo: described.append(face) or describe(face, photo))
    with pytest.raises(CanosegError):
        build_catalog([*photos, photo_of(tmp_path, "blank", np.zeros((390, 260, 3), np.uint8))], tmp_path / "catalog")
    described.clear()
    build_catalog(photos, tmp_path / "catalog")
    assert described == []
    assert found_in(tmp_path / "catalog") == list(PRINTS)


def test_a_catalog_from_other_weights_opens_and_reindexes_without_its_photos(catalog, tmp_path):
    for photo in tmp_path.glob("*.png"):
        photo.unlink()
    manifest = catalog.snapshot.store.manifest
    stored = json.loads(manifest.read_text())
    stored["content"]["recipe"] = "older"
    manifest.write_text(json.dumps(stored))
    assert len(found_in(catalog.folder)) == 4
    assert reindex(catalog.folder).catalog.current
    assert len(found_in(catalog.folder)) == 4


@pytest.mark.parametrize("pattern", ["catalog.json", "data/*.faiss", "data/*.features", "data/*.photo"])
def test_building_again_mends_a_damaged_catalog(catalog, tmp_path, pattern):
    next(catalog.folder.glob(pattern)).write_bytes(b'{"version": 1, "revision": ')
    build_catalog([photo_of(tmp_path, name) for name in PRINTS], catalog.folder)
    assert found_in(catalog.folder) == list(PRINTS)


def test_a_size_that_contradicts_the_photo_is_reported_and_not_used(catalog, tmp_path):
    edit = add_faces(catalog.folder, [photo_of(tmp_path, "004", size_m=SIZE_M[::-1])])
    (warning,) = edit.warnings
    assert "004.png" in warning
    assert "swap width and height" in warning
    assert edit.catalog.by_names["004", "front"].outlined_size_m is None
    assert "004" in found_in(catalog.folder)


def test_check_finds_plain_small_and_alike_faces(tmp_path):
    prints = {
        "good": PRINTS["000"],
        "plain": PRINTS["001"] // 12 + 150,
        "small": cv2.resize(PRINTS["002"], (66, 99), interpolation=cv2.INTER_AREA),
        "twin": PRINTS["003"],
        "triplet": cv2.circle(PRINTS["003"].copy(), (200, 300), 12, (0, 0, 255), -1),
    }
    problems = {(finding.object, finding.problem) for finding in check_catalog(catalog_of(tmp_path, prints))}
    assert problems == {("plain", "plain"), ("small", "small"), ("twin", "look-alike"), ("triplet", "look-alike")}
