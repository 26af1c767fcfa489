"""Named instances from a detectron2 model: Panoptic FPN or Panoptic-DeepLab.

detectron2's own loaders run whatever code a config or a checkpoint holds, so both are read here.
"""

import importlib.util
import pickle
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import safetensors.torch
import torch
import yaml

from canoseg_ros.arrays import Floats, Image
from canoseg_ros.change.instances import Segments
from canoseg_ros.devices import torch_device
from canoseg_ros.errors import CanosegError

ARCHITECTURES = ("PanopticFPN", "PanopticDeepLab")


class _ConfigLoader(yaml.SafeLoader):
    """Skips Python expressions, which published configs use only for the sizes of training images."""


_ConfigLoader.add_multi_constructor("tag:yaml.org,2002:python/object", lambda *_: [])


class _ArrayUnpickler(pickle.Unpickler):
    """Reads the model zoo's .pkl files, which hold nothing but arrays."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("collections", "OrderedDict"),
            ("_codecs", "encode"),
            ("numpy", "ndarray"),
            ("numpy", "dtype"),
            ("numpy.core.multiarray", "_reconstruct"),
            ("numpy.core.multiarray", "scalar"),
            ("numpy.core.numeric", "_frombuffer"),
        }
        if (module.replace("._core", ".core"), name) not in allowed:
            raise pickle.UnpicklingError(f"it holds {module}.{name}, which is not an array")
        return super().find_class(module, name)


def read_config(path: Path) -> list[dict[str, Any]]:
    """A config and those that it is based on, the most basic first."""
    config = yaml.load(path.read_bytes(), _ConfigLoader)
    base = config.pop("_BASE_", None)
    return [*(read_config(path.parent / base) if base else []), config]


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    if path.suffix == ".pkl":
        with path.open("rb") as file:
            stored = _ArrayUnpickler(file, encoding="latin1").load()
    else:
        stored = torch.load(path, "cpu", weights_only=True)
    return {name: torch.as_tensor(value) for name, value in stored.get("model", stored).items()}


def deeplab_module(name: str) -> ModuleType:
    """Part of Panoptic-DeepLab, without the package's __init__: that needs panopticapi, but only to read data sets."""
    package = "detectron2.projects.panoptic_deeplab"
    spec = None if package in sys.modules else importlib.util.find_spec(package)
    if spec:
        sys.modules[package] = importlib.util.module_from_spec(spec)
    try:
        return importlib.import_module(f"{package}.{name}")
    finally:
        if spec:
            del sys.modules[package]


class Detectron2:
    def __init__(self, config: Path, weights: Path, device: torch.device) -> None:
        from detectron2.config import CfgNode, get_cfg
        from detectron2.data import MetadataCatalog
        from detectron2.engine import DefaultPredictor

        layers, settings = read_config(config), get_cfg()
        architecture = next((a for each in layers[::-1] if (a := each.get("MODEL", {}).get("META_ARCHITECTURE"))), None)
        if architecture not in ARCHITECTURES:
            raise ValueError(f"its META_ARCHITECTURE is {architecture}, not {' or '.join(ARCHITECTURES)}")
        if architecture == "PanopticDeepLab":
            deeplab_module("panoptic_seg")  # registers the architecture
            deeplab_module("config").add_panoptic_deeplab_config(settings)
        for layer in layers:
            settings.merge_from_other_cfg(CfgNode(layer))
        settings.MODEL.WEIGHTS, settings.MODEL.DEVICE = "", str(device)
        self._predict = DefaultPredictor(settings)
        # detectron2 only warns of weights that are missing, and would name instances at random.
        if missing := self._predict.model.load_state_dict(read_weights(weights), strict=False).missing_keys:
            raise ValueError(f"the weights lack {missing[0]}, so they belong to another config")
        self._classes = MetadataCatalog.get(settings.DATASETS.TRAIN[0])
        _ = self._classes.stuff_classes, self._classes.thing_classes

    def segment(self, image: Image, features: Floats) -> Segments:
        ids, described = self._predict(image)["panoptic_seg"]
        ids, classes = ids.cpu().numpy(), self._classes
        if described is None:  # Panoptic-DeepLab codes the class in the id, and lists all classes as stuff.
            things = set(classes.thing_dataset_id_to_contiguous_id.values())
            categories = {int(id_): int(id_) // classes.label_divisor for id_ in np.unique(ids[ids >= 0])}
            found = [(id_, classes.stuff_classes[category], category in things) for id_, category in categories.items()]
        else:
            names = {True: classes.thing_classes, False: classes.stuff_classes}
            found = [(each["id"], names[each["isthing"]][each["category_id"]], each["isthing"]) for each in described]
        labels = np.zeros(ids.shape, np.uint16)
        for number, (id_, _, _) in enumerate(found, 1):
            labels[ids == id_] = number
        return Segments(labels, [kind for _, kind, _ in found], [countable for _, _, countable in found])


@cache
def load_detectron2(config: str, weights: str, device: str) -> Detectron2:
    resolved = torch_device(device)
    try:
        return Detectron2(Path(config).expanduser(), Path(weights).expanduser(), resolved)
    except ImportError as error:
        raise CanosegError(
            f"panoptic_config needs detectron2, which cannot be imported ({error}); install it as "
            "docs/change-detection.md says, or leave panoptic_config and panoptic_weights empty"
        ) from error
    except Exception as error:  # detectron2 raises whatever comes to hand
        cause = " ".join(str(error).split())[:300]
        raise CanosegError(
            f"cannot load the panoptic model from {config} and {weights}: {cause}; give a config and its own weights"
        ) from error
