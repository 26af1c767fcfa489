import cv2
import numpy as np
import pytest
from scenes import catalog_of, corners_of, iou, panel, pose_error, shoot

from canoseg_ros.catalog.catalog import Catalog
from canoseg_ros.learning.outlines import learn_outlines
from canoseg_ros.picking import Picker
from canoseg_ros.registration.registrar import Registrar


@pytest.mark.parametrize("sized", [True, False])
def test_before_training_an_uncropped_photo_is_recognised_provisionally_and_its_tray_is_not(tray, tmp_path, sized):
    photos = {name: cv2.imread(str(tray.folder / "photos" / f"{name}.png")) for name in tray.prints}
    picker = Picker(catalog_of(tmp_path, photos, None if sized else dict.fromkeys(photos)))
    frame, truth = tray.shoot(tray.somewhere("tea"))
    (plane,) = picker.detect(frame)
    assert (plane.registration.object, plane.provisional, plane.pose) == ("tea", True, None)
    assert iou(plane.mask.full(), truth) > 0.75
    assert truth[tuple(np.rint(plane.grasp.pixel[::-1]).astype(int))]
    assert picker.detect(tray.shoot()[0]) == []


def test_training_learns_slanted_outlines_on_one_tray_and_a_rebuild_keeps_them(tray, tmp_path, capsys):
    assert tray.train(tray.build(tmp_path)) == 0
    printed = capsys.readouterr().out
    assert "2 of 3 faces got a new outline" in printed
    assert "seen too rarely: unseen/front" in printed
    assert cv2.imread(str(tmp_path / "outlines-1.jpg")).shape[1] == 600
    learned = Catalog.open(tmp_path).faces
    assert Catalog.open(tray.build(tmp_path)).faces == learned
    assert tray.train(tmp_path) == 0
    catalog = Catalog.open(tmp_path)
    assert catalog.faces == learned
    for name in ("oats", "tea"):
        corners = np.array(catalog.by_names[name, "front"].outline.corners) * (640, 480) - 0.5
        assert abs(corners - corners_of(tray.posed[name])).max() < 2
        shown = tray.somewhere(name)
        frame, truth = tray.shoot(shown)
        (plane,) = Picker(catalog).detect(frame)
        assert not plane.provisional
        assert iou(plane.mask.full(), truth) > 0.97
        assert np.less(pose_error(plane.pose, shown.world_from_panel), (4, 2)).all()


@pytest.mark.parametrize("sized", [True, False])
def test_good_crops_stay_as_they_are_even_with_a_margin_like_the_floor(tray, tmp_path, sized):
    framed = cv2.rectangle(tray.prints["tea"].copy(), (0, 0), (259, 389), (133, 150, 167), 40)
    prints = {"oats": tray.prints["oats"], "framed": cv2.circle(framed, (3, 3), 9, (0, 0, 0), -1)}
    catalog = catalog_of(tmp_path, prints, None if sized else dict.fromkeys(prints))
    frames = [
        shoot(*(panel(image, x, 0.01 * k, 0.5, 40 * k) for image, x in zip(prints.values(), (-0.1, 0.1), strict=True)))[
            0
        ]
        for k in range(6)
    ]
    lesson = learn_outlines(Registrar(catalog), frames)
    assert not lesson.rare
    assert lesson.catalog.faces == catalog.faces


def test_a_box_that_never_moves_teaches_nothing(tray, tmp_path):
    catalog, shown = Catalog.open(tray.build(tmp_path)), tray.somewhere("tea")
    lesson = learn_outlines(Registrar(catalog), [tray.shoot(shown)[0] for _ in range(6)])
    assert lesson.rare[catalog.by_names["tea", "front"]] == 1
    assert not lesson.learned
