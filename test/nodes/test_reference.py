import pytest
from reference import GENERATED, ROOT

from canoseg_ros.nodes.table import ARGUMENTS


@pytest.mark.parametrize("name", GENERATED)
def test_the_reference_is_what_the_settings_give(name):
    assert (ROOT / name).read_text(encoding="utf-8") == GENERATED[name](), "run `make reference`"


def test_the_manual_has_every_launch_argument():
    manual = (ROOT / "docs/ros.md").read_text(encoding="utf-8")
    assert [name for name in ARGUMENTS if f"\n| `{name}` |" not in manual.partition("## Topics")[0]] == []
