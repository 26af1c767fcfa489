"""The nodes under three times the frames that they can serve. Fails if memory or the age of results grows.

. mk/env.sh && python benchmarks/soak.py --minutes 30
"""

import argparse
import json
import statistics
import sys

from ros_rig import Rig, add_arguments, running

OVERLOAD = 3
ROWS = 30
MOST_GROWTH = {"_mb": 1.05, "latency_ms_p50": 1.25}  # by the end of a figure's name


def capacity_hz(rig: Rig) -> float:
    """The rate of results when the camera is clearly too fast."""
    rate_hz = 15.0
    while True:
        rig.set_camera_rate(rate_hz)
        if (served_hz := rig.measure(8, settle_s=3)["result_hz"]) < 0.8 * rate_hz:
            return served_hz
        rate_hz *= 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser, (1280, 720))
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    rows = []
    with running(args) as rig:
        served_hz = capacity_hz(rig)
        print(f"The nodes serve {served_hz:g} Hz, so the camera runs at {OVERLOAD * served_hz:.0f} Hz.", flush=True)
        rig.set_camera_rate(OVERLOAD * served_hz)
        for number in range(ROWS):
            rows.append(rig.measure(60 * args.minutes / ROWS, settle_s=0 if number else 3))
            print(json.dumps({"minute": round((number + 1) * args.minutes / ROWS, 2), **rows[-1]}), flush=True)
    grown = []
    for name in rows[0]:
        # The first rows are left out: caches and the allocator are still filling.
        early, late = (statistics.median(row[name] for row in part) for part in (rows[3:9], rows[-6:]))
        print(f"{name}: {early:.1f} early, {late:.1f} late")
        grown += [name for ending, most in MOST_GROWTH.items() if name.endswith(ending) and late > most * early]
    sys.exit(f"grew: {', '.join(grown)}" if grown else 0)


if __name__ == "__main__":
    main()
