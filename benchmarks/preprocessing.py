"""Preprocessing against ANTs: seconds per scan from file to file, and the quality of the result.

    python -m venv ants && ants/bin/pip install antspyx
    python benchmarks/preprocessing.py --ants-python ants/bin/python --template HEAD.nii.gz T1...

The template must have its skull: without one, ANTs fails on whole heads. Both sides run one after
the other, in warm processes, with the same number of threads. ANTs takes minutes per scan.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

import nibabel as nib
import numpy as np
from scipy.spatial.transform import Rotation

from neurocae.config.schema import Preprocess
from neurocae.imaging.normalise import normalise, use_threads
from neurocae.imaging.reading import read_scan
from neurocae.imaging.template import grid_affine, template_on_grid
from neurocae.imaging.tissue import class_levels
from neurocae.imaging.volume import Volume

SHAPE = Preprocess().shape
REGISTRATIONS = ("affine", "diffeomorphic")
COLUMNS = ("scan", "path", "seconds", "ANTs seconds", "times faster")
SCORES = ("correlation", "grey Dice", "white Dice")
KNOWN_TILTS = ((30, 0, 0), (-12, 20, -15))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scans", type=Path, nargs="+", help="raw T1 scans, as NIfTI")
    parser.add_argument("--ants-python", required=True, help="an interpreter that has antspyx")
    parser.add_argument("--template", type=Path, required=True, help="ICBM152 2009a, with skull")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, help="keep ANTs' results here, and reuse those found")
    options = parser.parse_args()

    use_threads(options.threads)
    with tempfile.TemporaryDirectory() as scratch:
        ants_folder = options.keep or Path(scratch)
        reused = run_ants(options, ants_folder)
        normalise(options.scans[0], Preprocess(registration="diffeomorphic"))  # warms the process

        print_row(*COLUMNS, *(f"{score} (ANTs)" for score in SCORES))
        print_row(*["---"] * (len(COLUMNS) + len(SCORES)))
        for registration in REGISTRATIONS:
            for scan in options.scans:
                compare(scan, registration, Path(scratch), ants_folder)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        errors = [
            known_pose_error(scan, tilt, Path(scratch))
            for scan in options.scans
            for tilt in KNOWN_TILTS
        ]
    print(f"\nThreads: {options.threads}. Peak memory: {peak:.2f} GB.")
    print(f"Known poses: mean error {np.mean(errors):.2f} mm, worst {max(errors):.2f} mm.")
    if reused:
        print(f"ANTs' figures for {reused} scans come from an earlier run.")


def run_ants(options: argparse.Namespace, folder: Path) -> int:
    """Run ANTs on the scans that have no result yet; return how many had one."""
    folder.mkdir(parents=True, exist_ok=True)
    waiting = [scan for scan in options.scans if not (folder / f"{name(scan)}.json").exists()]
    if waiting:
        worker = Path(__file__).with_name("ants_worker.py")
        subprocess.run(
            [options.ants_python, worker, options.template, folder, *waiting],
            env=os.environ | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(options.threads)},
            check=True,
        )
    return len(options.scans) - len(waiting)


def compare(scan: Path, registration: str, scratch: Path, ants_folder: Path) -> None:
    started = perf_counter()
    result = normalise(scan, Preprocess(registration=registration))
    nib.Nifti1Image(result.volume, result.affine).to_filename(scratch / "normalised.nii.gz")
    assert result.transform
    result.transform.save(scratch / "transform.safetensors")
    seconds = perf_counter() - started

    ants_seconds = json.loads((ants_folder / f"{name(scan)}.json").read_text())[registration]
    image = nib.Nifti1Image.from_filename(ants_folder / f"{name(scan)}-{registration}.nii.gz")
    # The same smoothing and grid as ours. The second interpolation blurs, which favours ANTs.
    smooth = Volume(image.get_fdata(dtype=np.float32), image.affine)
    smooth = smooth.for_voxels_of(nib.affines.voxel_sizes(result.affine).mean())
    pairs = zip(scores(result.volume), scores(smooth.on_grid(SHAPE, result.affine)), strict=True)
    print_row(
        name(scan),
        registration,
        f"{seconds:.2f}",
        f"{ants_seconds:.0f}",
        f"{ants_seconds / seconds:.0f}",
        *(f"{ours:.3f} ({ants:.3f})" for ours, ants in pairs),
    )


def scores(volume: np.ndarray) -> list[float]:
    """Return the correlation with the template, and the grey and white Dice, inside its brain."""
    template = template_on_grid(SHAPE)
    brain = template > 0.15
    levels = class_levels(volume[brain])
    classes = np.digitize(volume[brain], (levels[:-1] + levels[1:]) / 2)
    found = [np.corrcoef(volume[brain], template[brain])[0, 1]]
    for label, tissue in enumerate(("gm", "wm"), start=1):
        ours, expected = classes == label, template_on_grid(SHAPE, tissue)[brain] > 0.5
        found.append(2 * (ours & expected).sum() / (ours.sum() + expected.sum()))
    return found


def pose_of(path: Path) -> np.ndarray:
    transform = normalise(path, Preprocess()).transform
    assert transform
    return transform.to_scanner


def known_pose_error(path: Path, degrees: tuple[int, ...], scratch: Path) -> float:
    """Move the head by a known transform; return the registration's mean error in mm."""
    scan, first = read_scan(path), pose_of(path)
    rotation = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    move = nib.affines.from_matvec(rotation, [9, -6, 4] - rotation @ first[:3, 3])
    grid = nib.affines.from_matvec(np.eye(3) * 1.5, [-120, -150, -130])
    voxels = Volume(scan.voxels, scan.affine).moved(move).on_grid((160, 190, 170), grid)
    nib.Nifti1Image(voxels, grid).to_filename(scratch / "moved.nii")
    second = pose_of(scratch / "moved.nii")
    brain = nib.affines.apply_affine(
        grid_affine(SHAPE), np.argwhere(template_on_grid(SHAPE) > 0.15)
    )
    return np.linalg.norm(nib.affines.apply_affine(second - move @ first, brain), axis=1).mean()


def name(scan: Path) -> str:
    return scan.name.split(".")[0]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
