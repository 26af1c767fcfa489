"""The networks on a GPU against the CPU: times, and how far the results differ.

python benchmarks/gpu.py [--model FOLDER]
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from measuring import median_ms

from canoseg_ros import api
from canoseg_ros.segmentation.cues import CHANNELS, SIDE
from canoseg_ros.segmentation.network import Visibility
from canoseg_ros.synthetic.sample import write_sample

REPEATS = 20


def measure(folder: Path, device: str, model: str) -> tuple[dict[str, float], list[np.ndarray]]:
    """Times include the copies to and from the device. Also returns the picking and the change masks."""
    _, frame = next(iter(api.Inputs([folder / "frames"], folder / "camera.yaml", folder / "depth")))
    picker = api.Picker(api.Catalog.open(folder / "catalog"), segmentation=api.SegmentationSettings(device=device))
    models = api.ModelSettings(model=model, device=device)
    detector = api.ChangeDetector(api.store_scene(api.Inputs([folder / "t1"]), folder / "scene", models), models=models)
    planes, changes, network = picker.detect(frame), detector.detect(frame).changes, Visibility(torch.device(device))
    cues, found = np.zeros((len(planes), SIDE, SIDE, CHANNELS), np.float32), [plane.registration for plane in planes]
    times = {
        "faces": len(planes),
        "network_ms": median_ms(network, [cues] * REPEATS),
        "segmenter_ms": median_ms(lambda frame: picker.segmenter.segment(frame, found), [frame] * REPEATS),
        "frame_ms": median_ms(picker.detect, [frame] * REPEATS),
        "change_ms": median_ms(detector.detect, [frame] * REPEATS),
    }
    return times, [
        np.any([np.zeros(frame.shape), *(r.mask.full() for r in part)], axis=0) for part in (planes, changes)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=api.ModelSettings().model, help="DINOv2's name on the hub, or its folder")
    model = parser.parse_args().model
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sample(folder, seed=11, frames=1)
        api.build_catalog(api.find_photos(folder / "photos"), folder / "catalog")
        times, on_cpu = measure(folder, "cpu", model)
        print(json.dumps({"device": "cpu", **times}))
        if not torch.cuda.is_available():
            raise SystemExit("PyTorch finds no GPU, so only the CPU was measured")
        times, on_gpu = measure(folder, "cuda", model)
        same = [round((a & b).sum() / max((a | b).sum(), 1), 4) for a, b in zip(on_cpu, on_gpu, strict=True)]
        print(json.dumps({"device": torch.cuda.get_device_name(), **times, "mask_iou": same[0], "change_iou": same[1]}))


if __name__ == "__main__":
    main()
