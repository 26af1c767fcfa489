import shutil

import pytest
from changed_tote import Tote

from canoseg_ros.change.detector import ChangeDetector
from canoseg_ros.change.storing import store_scene


@pytest.fixture(scope="session")
def tote():
    return Tote()


@pytest.fixture(scope="session")
def scene(tote, tmp_path_factory):
    """The tote's four views. Do not write to its folder."""
    return store_scene(tote.views, tmp_path_factory.mktemp("scene"))


@pytest.fixture
def own_scene(scene, tmp_path):
    """The folder of a copy that the test may change."""
    return shutil.copytree(scene.folder, tmp_path / "scène 007")


@pytest.fixture(scope="session")
def detector(scene):
    return ChangeDetector(scene)


@pytest.fixture(scope="session")
def added(tote):
    """A frame with an unknown box, and its mask."""
    return tote.shoot(tote.before + tote.unknown)
