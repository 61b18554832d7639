"""The ANTs side of `preprocessing.py`. It runs in an environment of its own, with antspyx.

Usage: python ants_worker.py TEMPLATE OUT SCAN...

For each scan it writes NAME-affine.nii.gz, NAME-diffeomorphic.nii.gz and NAME.json into OUT. The
JSON holds the seconds of either path from file to file; N4 runs once and counts in both.
"""

import json
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import ants

TRANSFORMS = {"affine": "antsRegistrationSyNQuick[a]", "diffeomorphic": "SyN"}


def main(template_path: str, out: str, *scans: str) -> None:
    template = ants.image_read(template_path)
    for scan in scans:
        name = Path(scan).name.split(".")[0]
        started = perf_counter()
        corrected = ants.n4_bias_field_correction(ants.image_read(scan))
        n4_seconds = perf_counter() - started
        seconds = {}
        for registration, transform in TRANSFORMS.items():
            started = perf_counter()
            with tempfile.TemporaryDirectory() as scratch:
                result = ants.registration(template, corrected, transform, outprefix=f"{scratch}/")
            ants.image_write(result["warpedmovout"], f"{out}/{name}-{registration}.nii.gz")
            seconds[registration] = n4_seconds + perf_counter() - started
        Path(out, f"{name}.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
