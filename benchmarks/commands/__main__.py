"""Time and peak memory of each command, as a Markdown table with the targets.

    python -m benchmarks.commands                    # start, import, study, large and tracking
    python -m benchmarks.commands growth pipeline    # the two slow sections
    python -m benchmarks.commands large --subjects 70

The cohorts are simulated. Every command is a new process, so its imports count.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.commands import steps, study, tracking
from benchmarks.commands.bench import HEADER, Bench

_SECTIONS = {
    "start": study.start,
    "import": study.importing,
    "study": study.study,
    "large": steps.large,
    "tracking": tracking.tracking,
    "growth": steps.growth,
    "pipeline": study.pipeline,
}
_BY_DEFAULT = ("start", "import", "study", "large", "tracking")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    data = os.environ.get("NEUROCAE_TEST_DATA")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(_SECTIONS)}")
    parser.add_argument("--grid", type=int, nargs=3, default=[120, 160, 120])
    parser.add_argument("--subjects", type=int, default=700, help="in `large`")
    parser.add_argument("--tracked-subjects", type=int, default=120, help="in `tracking`")
    parser.add_argument("--growth", type=int, nargs=2, default=[700, 7000], help="its two sizes")
    parser.add_argument("--small-grid", type=int, nargs=3, default=[16, 20, 16], help="in `growth`")
    parser.add_argument(
        "--scan",
        type=Path,
        default=data and Path(data, "t1", "mprage-3t-pir.nii.gz"),
        help="the raw scan to predict; from NEUROCAE_TEST_DATA, else a simulated head of 1 mm",
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(_SECTIONS):
        parser.error(f"{min(unknown)} is none of {', '.join(_SECTIONS)}")
    return options


def main() -> None:
    options = _options()
    print("The cohorts are simulated. Peak memory is that of the largest process.\n")
    print(HEADER, flush=True)
    for name in options.sections or _BY_DEFAULT:
        with tempfile.TemporaryDirectory(prefix="neurocae-bench-") as scratch:
            _SECTIONS[name](Bench(Path(scratch, name)), options)


main()
