"""python -m tests.readers [READER...] --seconds S --seed N"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.readers.runner import READERS, fuzz, make_case, make_reader, write_case


def _keep(name, seed, number, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        write_case(make_case(make_reader(name, Path(scratch)), seed, number), folder)


def main():
    parser = argparse.ArgumentParser(description="Fuzzes the readers with damaged files.")
    parser.add_argument("readers", nargs="*", metavar="READER", help=f"of {', '.join(READERS)}")
    parser.add_argument("--seconds", type=float, default=600, help="of wall time, for each reader")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, metavar="N", help="run one case again")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write that case's files here")
    args = parser.parse_args()
    for name in set(args.readers) - set(READERS):
        parser.error(f"there is no reader {name!r}")
    if args.keep and args.only is None:
        parser.error("--keep needs --only")

    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Each thread's buffer would count against the cap.
    failed = False
    numbers = range(2**62) if args.only is None else range(args.only, args.only + 1)
    for name in args.readers or READERS:
        if args.keep:
            _keep(name, args.seed, args.only, args.keep)
        report = fuzz(name, args.seed, numbers, args.seconds)
        counts = report.outcomes
        print(
            f"{name}: {counts.total():,} cases, {counts['accepted']:,} accepted, "
            f"{counts['failed']:,} failed, in {report.cpu_seconds:.0f} s of CPU; "
            f"the slowest took {report.slowest:.2f} s",
            flush=True,
        )
        failed |= counts["failed"] > 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
