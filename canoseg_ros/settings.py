"""Settings, declared once. Command-line flags, ROS parameters and the reference table derive from these fields."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from canoseg_ros.errors import CanosegError

T = TypeVar("T")
DEVICES = ("auto", "cpu", "cuda")
METHODS = ("default", "paper")


def setting(default: T, doc: str, limits: tuple[float, float] | None = None, choices: tuple[str, ...] = ()) -> T:
    """A dataclass field with its description, and the inclusive range (of each element) or choices that it takes."""
    return field(default=default, metadata={"doc": doc, "limits": limits, "choices": choices})


@dataclass(frozen=True)
class Settings:
    """Base of all settings: checks every field against its declaration."""

    def __post_init__(self) -> None:
        for item in fields(self):
            value: Any = getattr(self, item.name)
            limits, choices = item.metadata["limits"], item.metadata["choices"]
            if choices and value not in choices:
                raise CanosegError(f"{item.name} is {value!r}; choose from {', '.join(choices)}")
            values = value if isinstance(value, tuple | list) else [value]
            if limits and not all(limits[0] <= number <= limits[1] for number in values):
                raise CanosegError(f"{item.name} is {value}; it must be from {limits[0]} to {limits[1]}")


@dataclass(frozen=True)
class RegistrationSettings(Settings):
    """How faces are found."""

    min_score: float = setting(0.5, "Faces that score lower are not reported.", (0.0, 1.0))
    track: bool = setting(False, "Follow faces from frame to frame, so that ids stay with their copy.")
    search_megapixels: float = setting(
        0.55, "Larger frames are searched shrunk to at most this. More finds smaller faces, slower.", (0.05, 35.0)
    )
    matcher: str = setting(
        "index",
        "A pairwise matcher to run on the index's shortlist. Check the licence of its weights.",
        choices=("index", "sift", "superglue", "loftr", "lightglue"),
    )
    matcher_weights: str = setting("", "A folder with the matcher's weights; empty for its hub.")
    device: str = setting("auto", "Where networks run.", choices=DEVICES)


@dataclass(frozen=True)
class SegmentationSettings(Settings):
    """How masks are made, and which faces get a grasp."""

    device: str = setting("auto", "Where networks run.", choices=DEVICES)
    method: str = setting("default", "What makes masks. `paper` needs `canoseg train --method paper`.", choices=METHODS)
    cup_diameter_m: float = setting(0.02, "The suction cup must fit on the visible face.", (0.001, 0.5))
    max_tilt_deg: float = setting(60.0, "Largest angle between the approach and the optical axis.", (0.0, 90.0))
    workspace_region: tuple[float, ...] = setting(
        (0.0, 0.0, 1.0, 1.0), "Left, top, right and bottom of where grasps may lie, as shares of the image.", (0.0, 1.0)
    )
    workspace_depth_m: tuple[float, ...] = setting(
        (0.0, 10.0), "Nearest and farthest grasp, along the optical axis.", (0.0, 100.0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        region, depth_m = self.workspace_region, self.workspace_depth_m
        if len(region) != 4 or region[0] >= region[2] or region[1] >= region[3]:
            raise CanosegError(f"workspace_region is {region}; it must be left, top, right, bottom, with some area")
        if len(depth_m) != 2 or depth_m[0] >= depth_m[1]:
            raise CanosegError(f"workspace_depth_m is {depth_m}; it must be a nearer and a farther distance")


@dataclass(frozen=True)
class PaperSettings(Settings):
    """How the segmentation paper's network is trained."""

    device: str = setting("auto", "Where networks run.", choices=DEVICES)
    epochs: int = setting(20, "Paper method: passes over the pairs. A higher number resumes.", (1, 100_000))
    radius_px: float = setting(80.0, "Paper method: r, the pseudo-region's radius in a 600 px image.", (1.0, 600.0))
    regularisation: float = setting(0.005, "Paper method: λ, the regulariser's weight.", (0.0, 10.0))
    summed_norms: bool = setting(False, "Paper method: the regulariser's norms are sums over pixels, not means.")
    learning_rate: float = setting(1.0, "Paper method: SGD's learning rate.", (0.0, 100.0))
    batch_size: int = setting(16, "Paper method: pairs per step.", (1, 4096))
    width: int = setting(16, "Paper method: channels of the first layer; 80 is about the paper's size.", (4, 256))
