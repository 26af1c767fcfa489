import pytest
from scenes import catalog_of, print_of

from canoseg_ros.picking import Picker


@pytest.fixture(scope="session")
def prints():
    return {name: print_of(seed) for seed, name in enumerate(["oats", "tea", "rice"])}


@pytest.fixture(scope="session")
def catalog(prints, tmp_path_factory):
    return catalog_of(tmp_path_factory.mktemp("prints"), prints)


@pytest.fixture(scope="session")
def picker(catalog):
    return Picker(catalog)
