import cv2
import numpy as np
import pytest
from scenes import CAMERA, catalog_of, corners_of, panel, print_of, shoot

from canoseg_ros.frames.frame import Frame
from canoseg_ros.geometry import project
from canoseg_ros.picking import Picker
from canoseg_ros.registration.registrar import Registrar
from canoseg_ros.synthetic.rendering import expose


def names(found):
    return sorted(registration.object for registration in found)


@pytest.mark.parametrize("spin", [0, 47, 90, 133, 180, 251, 315])
def test_any_rotation_gives_the_corners_in_the_prints_order(picker, prints, spin):
    shown = panel(prints["tea"], 0.05, -0.03, spin=spin, tilt=(20, -25))
    (found,) = picker.registrar.register(shoot(shown)[0])
    assert (found.object, found.face, found.ambiguous) == ("tea", "front", False)
    assert abs(found.corners - corners_of(shown)).max() < 0.7
    assert len(found.photo_keypoints) >= 12
    assert np.median(abs(project(found.homography, found.photo_keypoints) - found.frame_keypoints)) < 2


@pytest.mark.parametrize(("z", "tilt", "light"), [(1.2, 0, 1), (0.55, 60, 1), (0.2, 10, 1), (0.55, 20, 0.15)])
def test_small_oblique_close_and_dim_faces(picker, prints, z, tilt, light):
    frame, _ = shoot(panel(prints["oats"], z=z, spin=30, tilt=(tilt, 0)))
    dimmed = expose(np.random.default_rng(0), light * frame.bgr.astype(np.float32), 0.3, 1.5)
    assert names(picker.registrar.register(Frame(dimmed))) == ["oats"]


def test_touching_copies_are_one_result_each(picker, prints):
    copies = [panel(prints["oats"], 0.1 * column, 0.15 * row) for column in (-1, 0, 1) for row in (-0.5, 0.5)]
    found = picker.registrar.register(shoot(*copies)[0])
    assert len(found) == len({registration.id for registration in found}) == 6
    for copy in copies:
        assert min(abs(registration.corners - corners_of(copy)).max() for registration in found) < 1


def test_unknown_products_get_no_name(picker):
    for seed in range(100, 130, 3):
        strangers = [panel(print_of(seed + k), 0.15 * (k - 1), spin=40 * seed + k) for k in range(3)]
        assert picker.registrar.register(shoot(*strangers)[0]) == []


def test_a_shared_logo_does_not_name_an_unknown_product(picker, prints):
    for seed, known in enumerate(prints.values()):
        sibling = print_of(200 + seed).copy()
        sibling[:100] = known[:100]
        assert picker.registrar.register(shoot(panel(sibling, spin=20))[0]) == []


def test_another_title_of_a_series_gets_no_name_but_a_price_label_does_no_harm(picker, prints):
    other, labelled = prints["tea"].copy(), prints["tea"].copy()
    other[110:310, 45:215] = print_of(300)[20:220, 45:215]
    labelled[200:250, 100:170] = print_of(300)[30:80, 100:170]
    assert picker.registrar.register(shoot(panel(other, spin=20))[0]) == []
    assert names(picker.registrar.register(shoot(panel(labelled, spin=20))[0])) == ["tea"]


def test_an_unknown_flavour_in_other_colours_gets_no_name(picker, prints):
    for known in prints.values():
        assert picker.registrar.register(shoot(panel(known[..., [1, 2, 0]].copy(), spin=20))[0]) == []


def test_flavours_are_told_apart_by_colour_or_by_a_small_label(tmp_path, prints):
    flavours = {"plain": prints["tea"], "berry": prints["tea"][..., [2, 0, 1]].copy()}
    for name in ("mint", "lime"):
        flavours[name] = cv2.rectangle(prints["tea"].copy(), (80, 200), (180, 240), (255, 255, 255), -1)
        cv2.putText(flavours[name], name.upper(), (88, 232), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (0, 0, 0), 3)
    registrar = Registrar(catalog_of(tmp_path, flavours))
    for name, image in flavours.items():
        (found,) = registrar.register(shoot(panel(image, spin=70, tilt=(15, 10)))[0])
        assert (found.object, found.ambiguous) == (name, False)
        if name != "berry":
            assert found.runner_up.object in flavours.keys() - {name}
    assert registrar.register(shoot(panel(flavours["mint"]))[0], expected=["lime"]) == []


def test_depth_tells_pack_sizes_apart_and_without_it_they_are_ambiguous(tmp_path, prints):
    sizes = {"small": (0.1, 0.15), "large": (0.12, 0.18)}
    picker = Picker(catalog_of(tmp_path, dict.fromkeys(sizes, prints["rice"]), sizes))
    for name, size_m in sizes.items():
        shown = panel(prints["rice"], spin=10, size_m=size_m)
        (measured,) = picker.detect(shoot(shown, depth=True)[0])
        assert (measured.registration.object, measured.registration.ambiguous) == (name, False)
        (unsure,) = picker.detect(shoot(shown)[0])
        assert unsure.registration.ambiguous
        assert {unsure.registration.object, unsure.registration.runner_up.object} == sizes.keys()
        assert unsure.pose is None


def test_expected_objects_filter_the_result(picker, prints):
    frame, _ = shoot(panel(prints["oats"], -0.1), panel(prints["tea"], 0.1))
    assert names(picker.registrar.register(frame)) == ["oats", "tea"]
    assert names(picker.registrar.register(frame, expected=["tea"])) == ["tea"]


def test_a_score_does_not_depend_on_the_rest_of_the_catalog(tmp_path, picker, prints):
    frame, _ = shoot(panel(prints["tea"], spin=20))
    (alone,) = Registrar(catalog_of(tmp_path, {"tea": prints["tea"]})).register(frame)
    assert picker.registrar.register(frame)[0].score == pytest.approx(alone.score, abs=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (700, 13), (30, 30), (CAMERA.height, CAMERA.width)])
@pytest.mark.parametrize("noise", [0, 256])
def test_frames_without_content_give_nothing(picker, shape, noise):
    assert picker.detect(Frame(np.random.default_rng(0).integers(0, noise or 1, (*shape, 3), np.uint8))) == []
