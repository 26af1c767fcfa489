"""Camera to a `planes` subscriber: rate, latency, start-up and memory.

. mk/env.sh && python benchmarks/ros_latency.py --size 640 480 --rate 30
"""

import argparse
import json

from ros_rig import add_arguments, running


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser, (640, 480))
    parser.add_argument("--rate", type=float, default=30, help="the camera's frames per second")
    parser.add_argument("--seconds", type=float, default=30)
    args = parser.parse_args()
    with running(args) as rig:
        rig.set_camera_rate(args.rate)
        figures = rig.measure(args.seconds, settle_s=3)
    print(json.dumps({**vars(args), "start_up_s": round(rig.start_up_s, 1), **figures}))


if __name__ == "__main__":
    main()
