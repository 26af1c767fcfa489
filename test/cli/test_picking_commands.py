import json
import shutil

import cv2
import numpy as np
import PIL.Image
import pytest
from sensor_data import camera_info, image, write_bag

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.cli.main import main
from canoseg_ros.frames.sources import Inputs


@pytest.fixture
def canoseg(capsys):
    """Runs a command, checks its status, and returns all that it printed."""

    def run(*words, status=0):
        found = main([str(word) for word in words])
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run


@pytest.fixture
def detect(canoseg, catalog_folder, tmp_path):
    def run(*words, catalog=catalog_folder, status=0):
        canoseg("detect", catalog, *words, "--out", tmp_path / "out", status=status)
        return [json.loads(line) for line in (tmp_path / "out/results.jsonl").read_text().splitlines()]

    return run


def test_detect_writes_the_faces_their_masks_poses_and_pictures(detect, sample, truth, tmp_path):
    lines = detect(sample / "frames", "--camera", sample / "camera.yaml", "--depth", sample / "depth", "--video")
    assert [line["frame"] for line in lines] == list(truth)
    for line in lines:
        assert len(line["planes"]) >= 5 and line["ms"] > 0
        first = line["planes"][0]
        real = min(
            truth[line["frame"]]["faces"], key=lambda f: np.abs(np.subtract(f["corners"], first["corners"])).max()
        )
        assert (first["object"], first["face"]) == (real["object"], real["face"])
        assert first["pose"]["position"] == pytest.approx(np.array(real["camera_from_face"])[:3, 3], abs=0.005)
        mask = cv2.imread(str(tmp_path / "out" / first["mask"]), cv2.IMREAD_UNCHANGED)
        x, y = map(round, first["grasp"]["pixel"])
        assert mask.shape == (540, 960) and mask[y, x] and first["grasp"]["clearance_m"] > 0.01
        overlay, frame = (
            cv2.imread(str(p)) for p in (tmp_path / "out" / line["overlay"], sample / "frames" / line["frame"])
        )
        drawn = cv2.absdiff(overlay, frame).max(axis=2)
        assert drawn[mask > 0].mean() > 10 > drawn[:40].mean()
    assert Inputs([tmp_path / "out/overlay.mp4"]).count == len(lines)


def test_without_a_camera_there_are_no_metric_fields(detect, sample):
    first = detect(sample / "frames/0000.jpg")[0]["planes"][0]
    assert first["pose"] is first["grasp"]["position"] is first["grasp"]["clearance_m"] is None


def test_settings_and_expected_objects_reach_the_pipeline(detect, sample):
    wanted = detect(sample / "frames/0000.jpg")[0]["planes"][0]["object"]
    planes = detect(sample / "frames/0000.jpg", "--expect", wanted, "--workspace-region", 0, 0, 0.01, 0.01)[0]["planes"]
    assert {plane["object"] for plane in planes} == {wanted}
    assert all(plane["grasp"] is None and "workspace" in plane["no_grasp_reason"] for plane in planes)


def test_a_bag_gives_the_result_of_its_files(detect, sample, tmp_path):
    geometry = sample / "camera.yaml", sample / "depth"
    [(_, frame)] = Inputs([sample / "frames/0000.jpg"], *geometry)
    messages = {
        "/cam/image_raw": image(frame.bgr[..., ::-1], "rgb8"),
        "/cam/camera_info": camera_info(frame.shape[::-1], frame.camera.matrix),
        "/cam/depth": image(frame.depth_m, "32FC1"),
    }
    [from_bag] = detect(write_bag(tmp_path / "run", [(1, *item) for item in messages.items()]))
    [from_files] = detect(sample / "frames/0000.jpg", "--camera", geometry[0], "--depth", geometry[1])
    assert from_bag["frame"] == "run_000000" and from_bag["planes"]
    assert [plane["pose"] for plane in from_bag["planes"]] == [plane["pose"] for plane in from_files["planes"]]


def test_empty_and_unreadable_frames_get_their_line(detect, sample, tmp_path):
    (tmp_path / "a.jpg").write_text("not a picture")
    cv2.imwrite(str(tmp_path / "b.png"), np.zeros((480, 640, 3), np.uint8))
    cv2.imwrite(str(tmp_path / "c.png"), np.zeros((1, 1, 3), np.uint8))
    shutil.copy(sample / "frames/0000.jpg", tmp_path / "d é.jpg")
    broken, black, tiny, good = detect(tmp_path, status=1)
    assert "a.jpg: cannot read" in broken["error"] and black["planes"] == tiny["planes"] == []
    assert good["frame"] == "d é.jpg" and (tmp_path / "out" / good["planes"][0]["mask"]).exists()


def test_a_rerun_replaces_its_own_files_and_no_others(detect, sample, tmp_path):
    detect(sample / "frames/0001.jpg")
    theirs = tmp_path / "out/masks/0000_1.png"
    theirs.write_text("the user's")
    [line] = detect(sample / "frames/0000.jpg", "--no-overlays")
    kept = {str(path.relative_to(tmp_path / "out")) for path in tmp_path.glob("out/*/*")}
    assert kept == {"masks/0000_1.png", *(plane["mask"] for plane in line["planes"])}
    assert theirs.read_text() == "the user's"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--camera", "other.yaml"], "other.yaml does not fit: the calibration is for 640×540 images"),
        (["--camera", "none.yaml"], "none.yaml"),
        (["--depth", "."], "has no 0000.png"),
        (["--expect", "nothing"], "no object 'nothing'"),
        (["--min-score", "2"], "min_score is 2.0"),
        (["--workspace-depth-m", "2", "1"], "a nearer and a farther"),
    ],
)
def test_bad_input_is_named_and_keeps_the_earlier_results(
    canoseg, catalog_folder, sample, tmp_path, monkeypatch, flags, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.yaml").write_text((sample / "camera.yaml").read_text().replace("width: 960", "width: 640"))
    (tmp_path / "results.jsonl").write_text("earlier")
    assert cause in canoseg("detect", catalog_folder, sample / "frames", "--out", tmp_path, *flags, status=1)
    assert (tmp_path / "results.jsonl").read_text() == "earlier"


def test_a_catalog_is_built_changed_and_listed(canoseg, sample, tmp_path):
    first, second = sorted((sample / "photos").glob("*/front.jpg"))[:2]
    (tmp_path / "photos").mkdir()
    shutil.copy(first, tmp_path / "photos/007.jpg")
    catalog = tmp_path / "catalog"
    assert "1 face of 1 object" in canoseg("catalog", "build", tmp_path / "photos", "--out", catalog)
    width, height = (side // 3 for side in PIL.Image.open(second).size)
    canoseg("catalog", "add", catalog, second, "--object", "thé", "--face", "top", "--size-mm", width, height)
    canoseg("catalog", "reindex", catalog)
    rows = [row.split()[:5] for row in canoseg("catalog", "list", catalog).splitlines()[1:3]]
    assert rows[0][:3] == ["007", "front", "-"] and rows[1] == ["thé", "top", str(width), "×", str(height)]
    assert "0 problems" in canoseg("catalog", "check", catalog, "--strict")
    canoseg("catalog", "add", catalog, first, "--object", "twin")
    assert "look-alike" in canoseg("catalog", "check", catalog, "--strict", status=1)
    assert "has no 7" in canoseg("catalog", "remove", catalog, "7", status=1)
    for name in ("007", "thé", "twin"):
        canoseg("catalog", "remove", catalog, name)
    assert "is empty" in canoseg("detect", catalog, sample / "frames", "--out", tmp_path / "out", status=1)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"?", "cannot read"), (cv2.imencode(".png", np.full((200, 200), 128, np.uint8))[1].tobytes(), "too plain")],
    ids=["unreadable", "plain"],
)
def test_a_bad_photo_is_named_and_the_catalog_left_whole(canoseg, own_catalog, tmp_path, data, cause):
    (tmp_path / "bad.png").write_bytes(data)
    revision = Catalog.open(own_catalog).revision
    printed = canoseg("catalog", "build", tmp_path, "--out", own_catalog, status=1)
    assert "bad.png" in printed and cause in printed
    assert Catalog.open(own_catalog).revision == revision and Catalog.open(own_catalog).index


def test_photos_as_people_save_them_give_the_clean_result(canoseg, detect, sample, tmp_path):
    [clean] = detect(sample / "frames/0000.jpg")
    turned = PIL.Image.Exif()
    turned[0x0112] = 6
    savers = [
        lambda photo, stem: photo.rotate(90, expand=True).save(f"{stem}.JPG", exif=turned, quality=95),
        lambda photo, stem: photo.convert("CMYK").save(f"{stem}.jpeg", quality=95),
        lambda photo, stem: photo.convert("RGBA").save(f"{stem}.png"),
        lambda photo, stem: photo.resize((photo.width * 6, photo.height * 6)).save(f"{stem}.webp", method=0),
    ]
    (photos := tmp_path / "my photos").mkdir()
    for path, save in zip(sorted((sample / "photos").glob("*/front.jpg")), savers, strict=True):
        save(PIL.Image.open(path), photos / path.parent.name)
    canoseg("catalog", "build", photos, "--out", tmp_path / "catalog")
    [found] = detect(sample / "frames/0000.jpg", catalog=tmp_path / "catalog")
    for plane in (plane for plane in clean["planes"] if plane["face"] == "front" and plane["visible"] > 0.5):
        same = [other["corners"] for other in found["planes"] if other["object"] == plane["object"]]
        assert np.abs(np.subtract(same, plane["corners"])).max(axis=(1, 2)).min() < 2
    assert found["planes"]
