"""The loss plot, like the paper's figure 9."""

import cv2
import numpy as np

TITLES = ("region loss", "regulariser")
WIDTH, HEIGHT, LEFT, TOP = 340, 240, 90, 45


def plot_losses(history: list[list[float]]) -> bytes:
    """A PNG of both terms over the epochs."""
    picture = np.full((HEIGHT + 2 * TOP, 2 * (LEFT + WIDTH) + 30, 3), 255, np.uint8)

    def write(text: str, x: float, y: float) -> None:
        cv2.putText(picture, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (40, 40, 40), 1, cv2.LINE_AA)

    for number, (title, values) in enumerate(zip(TITLES, np.transpose(history), strict=True)):
        left, highest = LEFT + number * (LEFT + WIDTH), max(values.max(), 1e-12)
        for share in np.linspace(0, 1, 5):
            y = round(TOP + HEIGHT * (1 - share))
            cv2.line(picture, (left, y), (left + WIDTH, y), (220, 220, 220))
            write(f"{share * highest:.3g}", left - 70, y + 5)
        points = np.column_stack([left + np.linspace(0, WIDTH, len(values)), TOP + HEIGHT * (1 - values / highest)])
        cv2.polylines(picture, [points.round().astype(np.int32)], False, (160, 90, 20), 2, cv2.LINE_AA)
        write(title, left, TOP - 18)
        write("epoch 1", left, TOP + HEIGHT + 25)
        write(str(len(values)), left + WIDTH - 20, TOP + HEIGHT + 25)
    return cv2.imencode(".png", picture)[1].tobytes()
