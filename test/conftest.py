"""Fixtures for all tests: the generated sample, its catalog, and a private ROS graph."""

import json
import os
import shutil

import pytest
from hypothesis import settings

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # without it, rclpy sends a number of the wrong type as garbage

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A folder with photos/, camera.yaml, frames/, depth/, t1/ and truth.json. Do not write to it."""
    from canoseg_ros.synthetic.sample import write_sample

    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder, size=(960, 540))
    return folder


@pytest.fixture(scope="session")
def truth(sample):
    """Frame name -> its `faces` and `unknown_xywh`."""
    return json.loads((sample / "truth.json").read_text())


@pytest.fixture(scope="session")
def catalog_folder(sample, tmp_path_factory):
    """The sample's catalog, with the kernels compiled for every process after it. Do not write to it."""
    from canoseg_ros.catalog.editing import build_catalog
    from canoseg_ros.catalog.photos import find_photos
    from canoseg_ros.registration.registrar import Registrar

    folder = tmp_path_factory.mktemp("catalog")
    Registrar(build_catalog(find_photos(sample / "photos"), folder).catalog).warm_up()
    return folder


@pytest.fixture
def own_catalog(catalog_folder, tmp_path):
    """A copy of the sample's catalog that the test may change."""
    return shutil.copytree(catalog_folder, tmp_path / "catalog")


@pytest.fixture(scope="session")
def graph_class():
    """`Graph`, for fixtures that outlive a test."""
    pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")
    from canoseg_ros.nodes.graph import Graph

    return Graph


@pytest.fixture
def graph(graph_class):
    """A DDS domain of the test's own. No process in it may print a traceback."""
    with graph_class() as graph:
        yield graph
        for process in graph.processes:
            assert "Traceback" not in process.log, process.log
