"""What pip and colcon install works away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ROS_IMPORT = re.compile(r"^\s*(from|import) (rclpy|launch|\w+_msgs|canoseg_ros\.(msg|srv|nodes))\b", re.MULTILINE)
SHIPPED = {
    str(path.relative_to(ROOT))
    for path in (ROOT / "canoseg_ros").rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
}


def python(*words, path, cwd):
    """Run with `path` in the checkout's place."""
    others = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry != str(ROOT)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(path), *others])}
    done = subprocess.run([sys.executable, *words], env=environment, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_holds_the_whole_library_and_its_command(tmp_path, catalog_folder):
    shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "out", "*.egg-info"))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "./source"], cwd=tmp_path, check=True)
    [wheel] = tmp_path.glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name} == SHIPPED
    subprocess.run([*pip, "install", "--no-deps", "--target", "site", wheel], cwd=tmp_path, check=True)
    listed = python("site/bin/canoseg", "catalog", "list", catalog_folder, path=tmp_path / "site", cwd=tmp_path)
    assert "24 faces of 4 objects" in listed


def test_colcon_installs_the_library_beside_its_messages(tmp_path):
    index = pytest.importorskip("ament_index_python", reason="needs ROS 2: run `make test`")
    prefix = Path(index.get_package_prefix("canoseg_ros"))
    [site] = {path.parents[1] for path in prefix.rglob("canoseg_ros/storage.py")}
    assert [name for name in SHIPPED if not (site / name).exists()] == []
    script = "import canoseg_ros.msg as a, canoseg_ros.storage as b; print(a.__file__); print(b.__file__)"
    assert all(file.startswith(str(prefix)) for file in python("-c", script, path=site, cwd=tmp_path).splitlines())


def test_only_the_nodes_import_ros():
    library = [ROOT / name for name in SHIPPED if name.endswith(".py") and not name.startswith("canoseg_ros/nodes/")]
    assert library and [path for path in library if ROS_IMPORT.search(path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import canoseg_ros.cli.main as m; m.make_parser()", ["torch", "numba", "transformers"]),
        ("import canoseg_ros.nodes.registration", ["torch", "transformers"]),
    ],
)
def test_heavy_libraries_are_loaded_only_where_they_are_needed(tmp_path, statement, unwanted):
    if "nodes" in statement:
        pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")
    script = f"{statement}; import json, sys; print(json.dumps(list(sys.modules)))"
    assert not set(unwanted) & set(json.loads(python("-c", script, path=ROOT, cwd=tmp_path)))
