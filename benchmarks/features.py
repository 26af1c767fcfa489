"""Every feature through every interface, on generated totes: a JSON line per measurement.

. mk/env.sh && python benchmarks/features.py            # VGA to 4K, 1 to 50 boxes
. mk/env.sh && python benchmarks/features.py --case 1280 720 7 --device cuda
"""

import argparse
import json
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from measuring import CANOSEG, median_ms, run

CASES = [(640, 480, 1), (1280, 720, 7), (1920, 1080, 20), (3840, 2160, 50)]
FRAMES = 5


def in_python(feature: str, folder: Path, device: str) -> None:
    """Runs in a process of its own, so that start-up and memory are this feature's."""
    start = time.perf_counter()
    from canoseg_ros import api

    if feature == "changes":
        detector = api.ChangeDetector(api.Scene.open(folder / "scene"), models=api.ModelSettings(device=device))
        judge = lambda frame: detector.detect(frame).changes  # noqa: E731
    else:
        settings = api.RegistrationSettings(track=feature == "track"), api.SegmentationSettings(device=device)
        judge = api.Picker(api.Catalog.open(folder / "catalog"), *settings).detect
    frames = api.Inputs([folder / "frames"], folder / "camera.yaml", folder / "depth")
    found, start_up_s = len(judge(next(iter(frames))[1])), round(time.perf_counter() - start, 2)
    print(
        json.dumps({"start_up_s": start_up_s, "ms": median_ms(judge, (frame for _, frame in frames)), "found": found})
    )


def measure(width: int, height: int, boxes: int, folder: Path, device: str) -> None:
    def report(feature: str, interface: str, **figures: object) -> None:
        case = {"size": f"{width}x{height}", "boxes": boxes}
        print(json.dumps({**case, "feature": feature, "interface": interface, **figures}), flush=True)

    def command(feature: str, *words: object) -> None:
        seconds, memory_mb, _ = run(CANOSEG, *words)
        lines = (folder / "out/results.jsonl").read_text().splitlines() if folder / "out" in words else []
        per_frame = {"ms": round(median(json.loads(line)["ms"] for line in lines), 1)} if lines else {}
        report(feature, "command", seconds=seconds, memory_mb=memory_mb, **per_frame)

    # A child starts with its parent's peak memory, so this process stays small.
    run(sys.executable, __file__, "--in", "sample", folder, "--case", width, height, boxes)
    catalog, frames, out = folder / "catalog", folder / "frames", ("--out", folder / "out", "--device", device)
    geometry = ("--camera", folder / "camera.yaml", "--depth", folder / "depth")
    command("build", "catalog", "build", folder / "photos", "--out", catalog)
    command("detect", "detect", catalog, frames, *geometry, *out)
    command("track", "detect", catalog, frames, *geometry, *out, "--track")
    command("train", "train", catalog, frames)
    command("store", "scene", "store", folder / "t1", "--out", folder / "scene", "--device", device)
    command("changes", "changes", folder / "scene", frames, *out)
    for feature in ("detect", "track", "changes"):
        _, memory_mb, output = run(sys.executable, __file__, "--in", feature, folder, "--device", device)
        report(feature, "python", memory_mb=memory_mb, **json.loads(output))
    if find_spec("rclpy"):
        script, rate = Path(__file__).with_name("ros_latency.py"), 30 if width <= 1280 else 10
        flags = ("--size", width, height, "--boxes", boxes, "--rate", rate, "--seconds", 8, "--device", device)
        figures = json.loads(run(sys.executable, script, *flags)[2].splitlines()[-1])
        report("track", "ros", **{key: value for key, value in figures.items() if key not in ("size", "boxes")})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--case", type=int, nargs=3, action="append", metavar=("WIDTH", "HEIGHT", "BOXES"))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--in", dest="child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child and args.child[0] == "sample":
        from canoseg_ros.synthetic.sample import write_sample

        width, height, boxes = args.case[0]
        write_sample(Path(args.child[1]), seed=11, size=(width, height), boxes=boxes, frames=FRAMES)
    elif args.child:
        in_python(args.child[0], Path(args.child[1]), args.device)
    else:
        for case in args.case or CASES:
            with tempfile.TemporaryDirectory() as folder:
                measure(*case, Path(folder), args.device)


if __name__ == "__main__":
    main()
