"""The settings of change detection."""

from dataclasses import dataclass

from canoseg_ros.errors import CanosegError
from canoseg_ros.settings import Settings, setting


@dataclass(frozen=True)
class ModelSettings(Settings):
    """The networks that describe views and frames."""

    model: str = setting("facebook/dinov2-small", "DINOv2's name on the Hugging Face hub, or a folder that holds it.")
    device: str = setting("auto", "Where the networks run.", choices=("auto", "cpu", "cuda"))
    panoptic_config: str = setting("", "A detectron2 YAML that names the instances of T1; empty numbers regions.")
    panoptic_weights: str = setting("", "That model's weights: a .pkl, .pth or .safetensors file.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.panoptic_config) != bool(self.panoptic_weights):
            raise CanosegError("panoptic_config and panoptic_weights go together; give both or neither")


@dataclass(frozen=True)
class ChangeSettings(Settings):
    """What counts as a change."""

    method: str = setting(
        "dinov2",
        "How a frame is compared with T1; all but dinov2 are the paper's.",
        choices=("dinov2", "histogram", "dml", "dml-random"),
    )
    min_score: float = setting(0.5, "Changes that score lower are not reported.", (0.0, 1.0))
    min_comparable: float = setting(0.2, "A frame of which T1 saw a smaller share is another place.", (0.01, 1.0))
    instances: tuple[str, ...] = setting((), "Report only changes on these known instances; empty is all.")
