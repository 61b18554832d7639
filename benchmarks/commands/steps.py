"""Each step as a command of its own: on the full grid, and as the cohort grows."""

from argparse import Namespace
from collections.abc import Iterator

from benchmarks.commands.bench import Bench, Usage, print_row, set_options, under

TASK = "ad_vs_nc"
MODEL = f"models:/neurocae-{TASK}@challenger"

# Training has a benchmark of its own, so there is as little of it as the later steps need.
_BRIEF = set_options(
    "preprocess.registration=none",
    "cv.folds=2",
    "pretrain.epochs=0",
    "finetune.epochs=1",
    "transfer.epochs=0",
    "saliency.methods=[gradient]",
)
_STEPS = ("preprocess", "plan", "transfer", "evaluate", "saliency", "report", "register", "run")
_NAMES = {"transfer": "`finetune` and `transfer`", "run": "`run`, unchanged"}
_LIMITS = {"plan": 60, "evaluate": 60, "report": 60}


def describe(subjects: int, grid: list[int]) -> str:
    return f"{subjects:,} scans of {'×'.join(map(str, grid))}"


def large(bench: Bench, options: Namespace) -> None:
    given = describe(options.subjects, options.grid)
    for step, usage in _each_step(bench, options.subjects, options.grid):
        target = under(_LIMITS[step], usage.seconds) if step in _LIMITS else ""
        print_row(_name(step), given, usage, target)
    bench.row("`promote`", given, "neurocae", "promote", TASK)
    bench.write_cohort("external", options.subjects, options.grid)
    bench.row("`test`", given, "neurocae", "test", MODEL, "external", "--out=tested")
    bench.row(
        "`predict`", given, "neurocae", "predict", MODEL, *bench.folder.glob("external/*.nii")
    )


def growth(bench: Bench, options: Namespace) -> None:
    (few, many), grid = options.growth, options.small_grid
    # In folders of their own, each size pays for a new MLflow store.
    before = dict(_each_step(Bench(bench.folder / "few"), few, grid))
    for step, usage in _each_step(Bench(bench.folder / "many"), many, grid):
        ratio = usage.seconds / before[step].seconds
        print_row(_name(step), describe(few, grid), before[step])
        target = f"×{ratio:.1f} the time; {under(many / few, ratio, '×')}"
        print_row(_name(step), describe(many, grid), usage, target)


def _each_step(bench: Bench, subjects: int, grid: list[int]) -> Iterator[tuple[str, Usage]]:
    bench.write_cohort("cohort", subjects, grid)
    for step in _STEPS:
        yield step, bench.run("neurocae", step, "cohort", "--out=out", *_BRIEF)


def _name(step: str) -> str:
    return _NAMES.get(step, f"`{step}`")
