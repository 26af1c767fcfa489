"""Scenes on disk, and the commands that write and use them."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from full_disk import failed_writes

from canoseg_ros.change.encoder import load_encoder
from canoseg_ros.change.places import Places
from canoseg_ros.change.scene import PICTURE, Scene
from canoseg_ros.change.settings import ModelSettings
from canoseg_ros.change.storing import MAX_VIEWS, current_views, store_scene
from canoseg_ros.cli.main import main
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame


def run(*words):
    return main([str(word) for word in words])


def test_the_commands_find_the_sample_s_unknown_object(sample, truth, tmp_path, capsys):
    scene, out, views = tmp_path / "scène", tmp_path / "out", sorted((sample / "t1").iterdir())
    assert run("scene", "store", *views[:3], "--out", scene) == 0
    assert run("scene", "add", scene, views[3]) == 0
    assert run("scene", "list", scene) == 0
    assert "4 views" in capsys.readouterr().out
    assert cv2.imdecode(np.fromfile(scene / PICTURE, np.uint8), cv2.IMREAD_COLOR).any()
    assert run("changes", scene, sample / "frames/0000.jpg", views[0], "--out", out) == 0
    changed, same = map(json.loads, (out / "results.jsonl").read_text().splitlines())
    assert (same["status"], same["changes"]) == ("compared", [])
    (change,) = changed["changes"]
    assert (change["kind"], change["instance"].split()[0]) == ("added", "region")
    box = cv2.boundingRect(cv2.imread(str(out / change["mask"]), cv2.IMREAD_UNCHANGED))
    assert box == pytest.approx(truth["0000.jpg"]["unknown_xywh"], abs=20)
    assert (out / changed["overlay"]).is_file()
    assert (out / changed["labels"]).is_file()
    assert run("changes", scene, views[0], "--out", out) == 0
    assert list((out / "masks").iterdir()) == [out / same["labels"]]


def test_a_scene_keeps_its_original_views(scene, tote):
    opened = Scene.open(scene.folder)
    for view, (name, frame) in zip(opened.views, tote.views, strict=True):
        assert view.name == name
        assert np.array_equal(cv2.imread(str(scene.folder / "data" / view.original)), frame.bgr)


def test_instances_are_matched_across_views_and_keep_their_names(scene, own_scene, tote):
    # All views look at the tote's centre, and all have the bench in their corners.
    assert len({view.instances[len(view.instances) // 2, 0] for view in scene.views}) <= 2
    assert len(scene.instances) < 1.5 * len(np.unique(scene.views[0].instances)) + 2
    grown = store_scene([("fifth", tote.shoot(tote.before)[0])], own_scene, add=True)
    assert grown.instances[: len(scene.instances)] == scene.instances
    assert np.array_equal(grown.views[0].instances, scene.views[0].instances)
    assert len(Scene.open(own_scene).views) == 5


def test_views_are_described_afresh_for_another_model(scene):
    stale = replace(scene, encoder="other", views=(replace(scene.views[0], features=np.zeros((2, 2, 2))),))
    (view,) = current_views(stale, load_encoder(ModelSettings().model, "auto"))
    np.testing.assert_allclose(view.features, scene.views[0].features, atol=1e-3)


def test_a_full_disk_at_any_point_leaves_the_old_scene_or_the_new(own_scene, tote):
    sizes = [len(Scene.open(own_scene).views) for _ in failed_writes(lambda: store_scene(tote.views[:1], own_scene))]
    assert sizes[0] == 4 and set(sizes) <= {4, 1} and len(Scene.open(own_scene).views) == 1


@pytest.mark.parametrize(
    ("shape", "count", "cause"),
    [((100, 100), 0, "no views"), ((100, 100), 1, "blank"), ((20, 100), 1, "64 px"), (None, MAX_VIEWS + 1, "up to")],
)
def test_useless_views_are_refused(tote, tmp_path, shape, count, cause):
    frame = Frame(np.zeros((*shape, 3), np.uint8)) if shape else tote.views[0][1]
    with pytest.raises(CanosegError, match=cause):
        store_scene([("view", frame)] * count, tmp_path / "scene")
    assert not (tmp_path / "scene").exists()


def test_another_folder_is_never_overwritten(tote, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(CanosegError, match="not a scene"):
        store_scene(tote.views[:1], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def edit_manifest(folder, change):
    stored = json.loads((folder / "scene.json").read_text())
    change(stored)
    (folder / "scene.json").write_text(json.dumps(stored))


DAMAGE = {
    "no such folder.*scene store": lambda folder: folder.rename(folder.with_name("gone")),
    "no scene.json.*scene store": lambda folder: (folder / "scene.json").unlink(),
    "cannot be read.*make it again": lambda folder: (folder / "scene.json").write_text("{"),
    "is missing.*make it again": lambda folder: next(folder.glob("data/*.png")).unlink(),
    "has changed.*make it again": lambda folder: next(folder.glob("data/*.safetensors")).write_bytes(b"x"),
    "does not describe": lambda folder: edit_manifest(folder, lambda stored: stored["content"].update(instances=[])),
    "no views.*scene store": lambda folder: edit_manifest(folder, lambda stored: stored["content"].update(views=[])),
    "upgrade canoseg": lambda folder: edit_manifest(folder, lambda stored: stored.update(version=99)),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_broken_scene_never_looks_like_no_change(own_scene, sample, tmp_path, message, capsys):
    DAMAGE[message](own_scene)
    with pytest.raises(CanosegError, match=message):
        Scene.open(own_scene)
    assert run("changes", own_scene, sample / "frames", "--out", tmp_path / "out") == 1
    assert str(own_scene) in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["..", "../other", "/etc", "a/b", ".selected", " ", "data", "Scene.json", "a\0"])
def test_a_scene_s_name_stays_inside_the_folder(tmp_path, name):
    with pytest.raises(CanosegError):
        Places(tmp_path).select(name)
    assert not list(tmp_path.iterdir())


def test_the_selection_is_kept_on_disk(tmp_path):
    Places(tmp_path).select("Küche 007")
    assert Places(tmp_path).selected == "Küche 007"
    Places(tmp_path).select("")
    assert Places(tmp_path).folder(Places(tmp_path).selected) == tmp_path
