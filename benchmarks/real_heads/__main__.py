"""Print the figures of docs/accuracy.md. All sections take about an hour on two cores.

    python -m benchmarks.real_heads WORK [SECTION...]

NEUROCAE_TEST_DATA names the data. WORK keeps cohorts, preprocessed scans and `results/`.
"""

import argparse
import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import neurocae
from benchmarks.real_heads import ixi
from benchmarks.real_heads.studies import Studies
from neurocae.cohort.planting import CORTEX, Disease
from neurocae.imaging import intensity, quality
from neurocae.imaging.head import Head
from neurocae.imaging.measures import measure
from neurocae.imaging.normalise import single_threaded_blas, use_threads
from neurocae.imaging.stored import load_volume
from neurocae.imaging.volume import Volume
from neurocae.support.machine import cores
from neurocae.support.workers import in_workers

DISEASES = {
    "hippocampus": Disease(("Hippocampus", "Amygdala"), 0.15),
    "gyri": Disease(("Angular_L", "SupraMarginal_L", "Parietal_Sup_L"), 0.3),
    "cortex": Disease((CORTEX,), 0.05),
}
_SLABS = ["preprocess.registration=none"]
_QUICK_MAPS = ["saliency={methods: [gradient, integrated_gradients], scans: 5}"]


def masks(studies: Studies) -> None:
    """Dice of the brain mask, and quality control on the heads and on damaged copies."""
    jobs = [(path, "") for path in studies.heads]
    jobs += [(path, damage) for damage in ixi.DAMAGE for path in studies.heads[::13]]
    table = pd.DataFrame([row for _, row in in_workers(_judged, jobs, workers=cores())])
    print(table.groupby("damage").agg(["min", "mean", "max"]).round(3).T.to_string())


def _judged(job: tuple[Path, str]) -> dict[str, object]:
    use_threads(1)
    labelled, damage = ixi.LabelledHead.load(job[0]), job[1]
    voxels = ixi.DAMAGE[damage](labelled) if damage else labelled.voxels
    scan = Volume(voxels.astype(np.float32), labelled.affine)
    with single_threaded_blas():
        head = Head.register(intensity.rescaled(scan))
        measures, brain = measure(head), head.brain_on(scan)
    row: dict[str, object] = {"damage": damage, "rejected": int(bool(quality.verdict(measures)))}
    row["dice"] = ixi.dice(ixi.closed(brain), labelled.brain)
    return row | {
        it: measures[it] for it in ("slice_jump", "cut_ml", "noise", "ghosting", "ringing")
    }


def volumes(studies: Studies) -> None:
    studies.run(studies.changed("healthy", None), until="plan")
    found = pd.read_csv(studies.out / "preprocessed/volumes.csv").sort_values("subject")
    heads = map(ixi.LabelledHead.load, studies.heads)
    true = pd.DataFrame([{name: head.millilitres(name) for name in ixi.LABELS} for head in heads])
    for name in true:
        ours = found[f"{name}_ml"].to_numpy()
        r = np.corrcoef(ours, true[name])[0, 1]
        print(f"{name}: r {r:.3f}, mean {ours.mean():.1f} mL against {true[name].mean():.1f}")


def planted(studies: Studies) -> None:
    """Detect diseases that `simulate` has planted."""
    for name, disease in DISEASES.items():
        _show(studies, name, studies.simulated(name, disease))


def planted_by_labels(studies: Studies) -> None:
    """Detect diseases planted by IXI's own labels, which owe nothing to our registration."""
    for name, change in ixi.DISEASES.items():
        _show(studies, name, studies.changed(name, change))


def _show(studies: Studies, name: str, table: Path) -> None:
    studies.run(table, [*_QUICK_MAPS, "experiments=pretraining"], until="register")
    regions = pd.read_csv(studies.keep(name) / "saliency/ad_vs_nc/regions.csv")["region"]
    print(name, studies.scores(), "most salient:", *regions[:4], flush=True)


def outside(studies: Studies) -> None:
    """Cohorts that differ only outside the brain, and how far that moves a real model's score."""
    if not (folder := studies.work / "results/hippocampus-by-labels").exists():
        planted_by_labels(studies)
    model = neurocae.load_model(folder / "models/ad_vs_nc")

    def probabilities(table: Path) -> pd.Series:
        study = studies.run(table)
        scans = study.with_volumes(study.scans.query("diagnosis == 'AD'")).set_index("subject")
        return scans["volume"].map(lambda path: model.result(load_volume(path))["p_AD"])

    before = probabilities(studies.changed("healthy", None))
    print("unchanged", studies.scores())
    for name, change in ixi.OUTSIDE_THE_BRAIN.items():
        moved = (probabilities(studies.changed(name, change)) - before).abs()
        print(name, studies.scores(), f"moved by {moved.mean():.3f} in {moved.count()}", flush=True)


def age(studies: Studies) -> None:
    """Regress on age: real atrophy, which shrinks and shifts the brain as no planted one does."""
    for holdout, seed in product((0.2, 0), range(3)):
        asked = "targets.age.column=age", "tasks=age", f"cv.holdout={holdout}", f"seed={seed}"
        studies.run(studies.people(), asked)
        for metric in ("mae", "r2"):
            print(
                f"hold-out {holdout}, seed {seed}, {metric}",
                studies.scores("age", metric),
                flush=True,
            )


def confound(studies: Studies) -> None:
    """Classify a label that is only a noisy copy of age, before and after adjusting for age."""
    for seed in range(5):

        def noisy_copy(people: pd.DataFrame, seed: int = seed) -> np.ndarray:
            noisy = people["age"] + np.random.default_rng(seed).normal(0, 10, len(people))
            return np.where(noisy > noisy.median(), "AD", "NC")

        for confounds in ("[]", "[age]"):
            studies.run(studies.people(diagnosis=noisy_copy), [f"confounds={confounds}"])
            print(f"draw {seed}, confounds {confounds}", studies.scores(), flush=True)


def labels(studies: Studies) -> None:
    curve = ["experiments=label_curve,reconstructions", "ablation.labels=40", "cv.repeats=2"]
    curve += ["saliency={methods: [gradient], scans: 2}"]
    cohorts = {
        "hippocampus": (studies.simulated("hippocampus", DISEASES["hippocampus"]), []),
        "gyri": (studies.simulated("gyri", DISEASES["gyri"]), []),
        "slabs": (studies.slabs("oasis1-slabs"), _SLABS),
        "slabs and younger": (studies.slabs("oasis1-slabs", "oasis1-younger"), _SLABS),
    }
    for name, (table, settings) in cohorts.items():
        studies.run(table, [*curve, *settings], until="report")
        kept = studies.keep(f"labels {name}")
        print(name, pd.read_csv(kept / "tables/ad_vs_nc-label_curve.csv").round(3).to_string())
        errors = pd.read_csv(next(kept.rglob("reconstructions.csv"))).filter(like="error")
        print(errors.mean().to_string(), flush=True)


def slabs(studies: Studies) -> None:
    for seed in range(3):
        settings = [*_SLABS, "models=nae,tcae", "cv.repeats=3", f"seed={seed}"]
        studies.run(studies.slabs("oasis1-slabs"), settings)
        print(f"slabs, seed {seed}", studies.scores(), flush=True)


def networks(studies: Studies) -> None:
    """Compare networks, at a budget that two cores allow."""
    compared = ["models=nae,icae,resnet18", "experiments=pretraining"]
    compared += ["cv.folds=3", "finetune.epochs=6"]
    studies.run(studies.slabs("oasis1-slabs"), [*compared, *_SLABS])
    print("slabs", studies.scores(), flush=True)
    table = studies.simulated("hippocampus", DISEASES["hippocampus"])
    studies.run(table, [*compared, "preprocess.shape=[48,64,48]"])
    print("planted", studies.scores(), flush=True)


def main() -> None:
    listed = masks, volumes, planted, planted_by_labels, outside, age, confound, labels, slabs
    sections = {section.__name__: section for section in (*listed, networks)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("sections", nargs="*", choices=sections)
    options = parser.parse_args()
    if not (data := os.environ.get("NEUROCAE_TEST_DATA")):
        parser.error("Set NEUROCAE_TEST_DATA: see docs/accuracy.md.")
    studies = Studies(Path(data).resolve(), options.work.resolve())
    studies.work.mkdir(parents=True, exist_ok=True)
    os.chdir(studies.work)  # For MLflow's store.
    for name in options.sections or sections:
        sections[name](studies)


if __name__ == "__main__":
    main()
