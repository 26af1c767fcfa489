"""For `pip install`: the library and the command, without ROS. colcon builds from CMakeLists.txt."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import setup

package = ElementTree.parse(Path(__file__).with_name("package.xml"))
setup(version=package.findtext("version"), description=package.findtext("description"))
