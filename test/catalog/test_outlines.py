import cv2
import numpy as np
import pytest
from scenes import CAMERA, SIZE_M, catalog_of, corners_of, iou, panel, pose_error, print_of, shoot

from canoseg_ros.catalog.outline import first_outline
from canoseg_ros.picking import Picker
from canoseg_ros.synthetic.rendering import expose, rasterise

PRINT = print_of(1)


@pytest.mark.parametrize("ground", ["white", "transparent", "shaded card"])
def test_a_product_shot_on_a_plain_ground_gets_its_outline_at_build_time(tmp_path, ground):
    posed = panel(PRINT, z=0.28, spin=8, tilt=(18, -12))
    view = rasterise([posed], CAMERA, np.eye(4))
    card = np.linspace(30, 70, CAMERA.width, dtype=np.float32)[:, None] * np.float32([1, 1.1, 0.9])
    photo = np.where(view.panel[..., None] < 0, card if ground == "shaded card" else 255, 0.93 * view.bgr)
    photo = expose(np.random.default_rng(0), photo, 0.4, 2 * (ground == "shaded card"))
    if ground == "transparent":
        photo = np.dstack([photo * (view.panel[..., None] == 0), np.uint8(view.panel == 0) * 255])
    catalog = catalog_of(tmp_path, {"tea": photo})
    assert abs(np.array(catalog.faces[0].outline.corners) * (640, 480) - 0.5 - corners_of(posed)).max() < 2
    shown = panel(PRINT, spin=120, tilt=(10, 20))
    frame, labels = shoot(shown)
    (plane,) = Picker(catalog).detect(frame)
    assert not plane.provisional
    assert iou(plane.mask.full(), labels == 0) > 0.97
    assert np.less(pose_error(plane.pose, shown.world_from_panel), (6, 3)).all()


@pytest.mark.parametrize("size_m", [SIZE_M, None])
def test_cropped_photos_are_taken_whole(size_m):
    for seed in range(30):
        assert first_outline(cv2.cvtColor(print_of(seed), cv2.COLOR_BGR2BGRA), size_m).source == "cropped"


def test_a_faces_own_white_border_is_kept_when_its_size_says_so():
    bordered = np.pad(cv2.cvtColor(PRINT, cv2.COLOR_BGR2BGRA), ((20, 20), (20, 20), (0, 0)), constant_values=255)
    assert first_outline(bordered, (0.3, 0.43)).source == "cropped"
