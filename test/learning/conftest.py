import cv2
import numpy as np
import pytest
from scenes import SIZE_M, panel, print_of, shoot

from canoseg_ros.cli.main import main


class Tray:
    """Products that are photographed, and later seen, on one patterned tray."""

    def __init__(self, folder):
        self.folder, self.rng = folder, np.random.default_rng(0)
        self.prints = {name: print_of(seed) for seed, name in enumerate(["oats", "tea", "unseen"])}
        self.floor = panel(cv2.GaussianBlur(print_of(77, (900, 700)), (0, 0), 1) // 3 + 90, z=0.7, size_m=(0.9, 0.7))
        self.posed = {name: panel(image, z=0.36, spin=10, tilt=(22, -10)) for name, image in self.prints.items()}
        for name in ("photos", "frames"):
            (folder / name).mkdir()
        for name, posed in self.posed.items():
            cv2.imwrite(str(folder / "photos" / f"{name}.png"), self.shoot(posed)[0].bgr)
        rows = [f"{name},front,{1000 * SIZE_M[0]},{1000 * SIZE_M[1]}" for name in self.prints]
        (folder / "photos/faces.csv").write_text("\n".join(["object,face,width_mm,height_mm", *rows]))
        for number in range(16):
            cv2.imwrite(
                str(folder / "frames" / f"{number}.png"), self.shoot(self.somewhere(["oats", "tea"][number % 2]))[0].bgr
            )

    def somewhere(self, name):
        x, y, spin, *tilt = self.rng.uniform(-1, 1, 5) * (0.1, 0.05, 180, 25, 25)
        return panel(self.prints[name], x, y, 0.42, spin, tilt)

    def shoot(self, *panels):
        """A frame, and the first panel's pixels."""
        frame, labels = shoot(*panels, self.floor, seed=int(self.rng.integers(1000)))
        return frame, labels == 0

    def build(self, folder):
        assert main(["catalog", "build", str(self.folder / "photos"), "--out", str(folder)]) == 0
        return folder

    def train(self, folder, *flags):
        return main(["train", str(folder), str(self.folder / "frames"), *flags])


@pytest.fixture(scope="session")
def tray(tmp_path_factory):
    return Tray(tmp_path_factory.mktemp("tray"))
