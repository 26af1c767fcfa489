"""The loop of the commands that judge frames: read, judge, time, write."""

import argparse
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

from tqdm import tqdm

from canoseg_ros.arrays import Array, Image
from canoseg_ros.errors import CanosegError
from canoseg_ros.frames.frame import Frame
from canoseg_ros.frames.output import RESULTS, ResultWriter
from canoseg_ros.frames.sources import Inputs

R = TypeVar("R")
SaveMask = Callable[[int, Array], str]  # a number and a frame-sized uint8 image -> the path for the "mask" field

HOPELESS = 3  # when this many frames fail before any works, the fault is not in single files


def run_batch(
    args: argparse.Namespace,
    inputs: Inputs,
    judge: Callable[[Frame], R],
    describe: Callable[[R, SaveMask], dict[str, Any]],
    draw: Callable[[Frame, R], Image],
) -> None:
    """Write a line per frame. A frame that cannot be read gets an `error` line, and fails the command at the end."""
    done, failed, first_error = 0, 0, ""
    unwritten: list[dict[str, Any]] = []  # errors wait for a result, so that a run with none leaves DIR as it was
    with closing(ResultWriter(args.out, inputs.rate_hz if args.video else None)) as writer:
        for name, load in tqdm(inputs.pending(), total=inputs.count, unit="frame", disable=None):
            try:
                frame = load()
            except CanosegError as error:
                failed, first_error = failed + 1, first_error or str(error)
                unwritten.append({"frame": name, "error": str(error)})
                if not done and failed == HOPELESS:
                    break
            else:
                start = time.perf_counter()
                result = judge(frame)
                line: dict[str, Any] = {"frame": name, "ms": round((time.perf_counter() - start) * 1000, 2)}
                line |= describe(result, lambda n, mask: writer.save("masks", name, f"_{n}.png", mask))  # noqa: B023
                if args.overlays or args.video:
                    picture = draw(frame, result)
                    if args.overlays:
                        line["overlay"] = writer.save("overlays", name, ".jpg", picture)
                    if args.video:
                        writer.add_to_video(picture)
                unwritten.append(line)
                done += 1
            while done and unwritten:
                writer.write(unwritten.pop(0))
    if not done:
        raise CanosegError(first_error or "the inputs hold no frames")
    print(f"{done} frame{'s' * (done != 1)}: {args.out / RESULTS}")
    if failed:
        raise CanosegError(f"{failed} of {done + failed} frames could not be read; the first: {first_error}")
