"""A large catalog: building, opening, editing, searching and memory.

python benchmarks/catalog_scale.py --faces 10000
python benchmarks/catalog_scale.py --catalog CATALOG      # a copy of your own, in place of generated faces
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from measuring import CANOSEG, median_ms, run


def write_photos(folder: Path, count: int) -> None:
    import cv2
    import numpy as np

    from canoseg_ros.synthetic.packaging import Brand, draw_face
    from canoseg_ros.synthetic.sample import write_sample

    write_sample(folder, seed=11, frames=6)
    (folder / "others").mkdir()
    rng = np.random.default_rng(1)
    for number in range(count):
        cv2.imwrite(
            str(folder / "others" / f"{number}.jpg"), draw_face(rng, Brand.invent(rng), (260, 380), number % 2 == 1)
        )


def in_python(folder: Path) -> None:
    from canoseg_ros import api

    start = time.perf_counter()
    catalog = api.Catalog.open(folder / "catalog")
    _ = catalog.index
    figures = {"faces": len(catalog.faces), "open_s": round(time.perf_counter() - start, 2)}
    picker = api.Picker(catalog)
    frames = [frame for _, frame in api.Inputs([folder / "frames"], folder / "camera.yaml", folder / "depth")]
    print(json.dumps({**figures, "found": len(picker.detect(frames[0])), "frame_ms": median_ms(picker.detect, frames)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faces", type=int, default=10_000)
    parser.add_argument("--catalog", type=Path)
    parser.add_argument("--in", dest="child", nargs=2, help=argparse.SUPPRESS)  # each step gets a process of its own
    args = parser.parse_args()
    if args.child:
        return (
            write_photos(Path(args.child[1]), args.faces)
            if args.child[0] == "photos"
            else in_python(Path(args.child[1]))
        )
    with tempfile.TemporaryDirectory() as name:
        folder, figures = Path(name), {}
        catalog = folder / "catalog"
        run(sys.executable, __file__, "--in", "photos", folder, "--faces", 0 if args.catalog else args.faces)
        if args.catalog:
            shutil.copytree(args.catalog, catalog)
        else:
            figures["build_s"], figures["build_mb"], _ = run(
                CANOSEG, "catalog", "build", folder / "others", "--out", catalog
            )
        run(CANOSEG, "catalog", "add", catalog, folder / "photos")
        _, figures["detect_mb"], output = run(sys.executable, __file__, "--in", "detect", folder)
        photo = next((folder / "photos").glob("*/front.jpg"))
        figures["add_s"] = run(CANOSEG, "catalog", "add", catalog, photo, "--object", "one more")[0]
        figures["remove_s"] = run(CANOSEG, "catalog", "remove", catalog, "one more")[0]
        figures["disk_mb"] = round(sum(path.stat().st_size for path in catalog.rglob("*")) / 2**20)
        print(json.dumps({**json.loads(output), **figures}))


if __name__ == "__main__":
    main()
