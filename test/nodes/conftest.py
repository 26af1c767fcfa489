import importlib.util
import shutil

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("rclpy") else ["test_*.py"]


@pytest.fixture(scope="package")
def cell(graph_class, sample, catalog_folder, tmp_path_factory):
    """Running nodes that many tests share, since they take seconds to start. Leave them as they were."""
    from cell import Cell

    with graph_class() as graph:
        cell = Cell(graph, sample).start(shutil.copytree(catalog_folder, tmp_path_factory.mktemp("cell") / "catalog"))
        cell.posed()
        yield cell
        for process in graph.processes:
            assert "Traceback" not in process.log, process.log
