"""A small study from `init` to a served model, and the same study in the local pipeline."""

import json
import sys
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from benchmarks.commands.bench import LOOPBACK, Bench, Usage, print_row, set_options, under
from benchmarks.commands.steps import MODEL, TASK, describe

_SUBJECTS = 28
_BRIEF = (
    f"tasks={TASK}",
    "pretrain.epochs=0",
    "finetune.epochs=1",
    "saliency.methods=[gradient]",
    "saliency.scans=1",
)
_PYTHON_CALL = """
import sys, time, neurocae
model = neurocae.load_model(sys.argv[1])
for _ in range(2):
    started = time.perf_counter()
    assert model.predict(sys.argv[2])["status"].item() == "ok"
print(time.perf_counter() - started)
"""


def start(bench: Bench, options: Namespace) -> None:
    for command in ("--help", "run --help"):
        bench.row(f"`{command}`", "", "neurocae", *command.split(), limit=0.5)


def study(bench: Bench, options: Namespace) -> None:
    bench, given = _with_own_dvc(bench), f"{describe(_SUBJECTS, options.grid)}, 5 folds"
    settings = set_options(*_BRIEF, f"preprocess.shape={options.grid}")
    bench.row("`init`", "", "neurocae", "init", *settings)
    simulate = "neurocae", "simulate", "data", "--subjects", _SUBJECTS
    bench.row("`simulate`", f"{_SUBJECTS} heads", *simulate)
    bench.row("`dvc repro`", given, "dvc", "repro")
    bench.row("`dvc repro`, unchanged", given, "dvc", "repro")
    bench.row("`models`", "", "neurocae", "models")
    _predict(bench, options.scan.resolve() if options.scan else _simulated_scan(bench))
    _after_registering(bench, given)


def importing(bench: Bench, options: Namespace) -> None:
    for subjects in (100, 10_000):
        source = _bids_tree(bench.folder / f"bids-{subjects}", subjects)
        command = "neurocae", "import", source, f"--out={source.name}.csv"
        bench.row("`import`", f"BIDS, {subjects:,} empty scans", *command)


def pipeline(bench: Bench, options: Namespace) -> None:
    bench, given = _with_own_dvc(bench), f"{_SUBJECTS} scans, `tiny` preset"
    bench.run("neurocae", "init", "--preset=tiny", *set_options(*_BRIEF))
    bench.run("neurocae", "simulate", "data", "--subjects", _SUBJECTS)
    bench.run("dvc", "add", "data")
    bench.run("git", "add", "--all")
    author = "-c", "user.name=benchmark", "-c", "user.email=benchmark@neurocae.invalid"
    bench.run("git", *author, "commit", "--no-gpg-sign", "--message=Add simulated scans")
    local = sys.executable, "-m", "pipelines", "local", "retrain", "--repository", bench.folder
    for name in ("`pipelines local retrain`", "`pipelines local retrain`, unchanged"):
        bench.row(name, given, *local, *set_options("shards=1", "gpu.count=0"))


def _predict(bench: Bench, scan: Path) -> None:
    given, folder = f"`{scan.name}`", f"out/models/{TASK}"
    bench.row("`predict`, a folder", given, "neurocae", "predict", folder, scan, limit=12)
    bench.row("`predict`, `models:/`", given, "neurocae", "predict", MODEL, scan, limit=12)
    explained = "neurocae", "predict", folder, scan, "--saliency=maps"
    bench.row("`predict --saliency`", given, *explained)
    call = bench.run(sys.executable, "-c", _PYTHON_CALL, folder, scan)
    print_row("Python's `predict`, loaded", given, Usage(float(call.output), peak_gb=call.peak_gb))

    started = time.perf_counter()
    with bench.server("neurocae", "serve", MODEL, ready="/ping") as address:
        print_row("`serve`, until ready", "", Usage(time.perf_counter() - started))
        for which in ("first", "second"):
            started = time.perf_counter()
            with LOOPBACK.open(f"{address}/invocations", scan.read_bytes()) as answer:
                (row,) = json.load(answer)["predictions"]
            seconds = time.perf_counter() - started
            if row["status"] != "ok":
                sys.exit(f"{scan} was not scored: {row['reason']}")
            print_row(f"`serve`, {which} request", given, Usage(seconds), under(5, seconds))


def _after_registering(bench: Bench, given: str) -> None:
    bench.run("neurocae", "simulate", "external", "--subjects", _SUBJECTS, "--seed=2")
    bench.row("`test`", f"{_SUBJECTS} heads", "neurocae", "test", MODEL, "external", "--out=tested")
    bench.row("`reproduce`", given, "neurocae", "reproduce", MODEL, "--out=again")
    bench.row("`promote`", given, "neurocae", "promote", TASK)
    # A rollback needs two champions, and so small a hold-out may pass neither.
    forced = "neurocae", "promote", TASK, "--force", "--reason=benchmark"
    bench.run(*forced)
    bench.run("neurocae", "run", "data", "--out=out", "--set=seed=1")
    bench.run(*forced)
    bench.row("`rollback`", "", "neurocae", "rollback", TASK)


def _bids_tree(root: Path, subjects: int) -> Path:
    """Write a BIDS tree of empty files, as importers read only their names."""
    rows = ["participant_id\tdiagnosis\tage\tsex\n"]
    for number in range(subjects):
        name = f"sub-{number:05d}"
        (root / name / "anat").mkdir(parents=True)
        (root / name / "anat" / f"{name}_T1w.nii.gz").touch()
        rows.append(f"{name}\t{'AD' if number % 2 else 'CN'}\t70\tF\n")
    (root / "participants.tsv").write_text("".join(rows))
    (root / "dataset_description.json").write_text("{}")
    return root


def _simulated_scan(bench: Bench) -> Path:
    bench.run("neurocae", "simulate", "fine", "--subjects=1", "--seed=1", "--voxel=1")
    return next(bench.folder.glob("fine/scans/*"))


def _with_own_dvc(bench: Bench) -> Bench:
    site = bench.folder.with_suffix(".dvc-site")
    return replace(bench, env={"DVC_SITE_CACHE_DIR": str(site), "DVC_NO_ANALYTICS": "1"})
