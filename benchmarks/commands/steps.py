"""Each step as a command of its own: on the full grid, and as the cohort grows."""

from argparse import Namespace
from collections.abc import Iterator

from benchmarks.commands.bench import Bench, Usage, print_row, set_options, under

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
    for step, usage in _each_step(bench, options.subjects, options.grid):
        target = under(_LIMITS[step], usage.seconds) if step in _LIMITS else ""
        print_row(_name(step), describe(options.subjects, options.grid), usage, target)


def growth(bench: Bench, options: Namespace) -> None:
    (few, many), grid = options.growth, options.small_grid
    before = dict(_each_step(bench, few, grid))
    for step, usage in _each_step(bench, many, grid):
        ratio = usage.seconds / before[step].seconds
        print_row(_name(step), describe(few, grid), before[step])
        target = f"×{ratio:.1f} the time; {under(many / few, ratio, '×')}"
        print_row(_name(step), describe(many, grid), usage, target)


def _each_step(bench: Bench, subjects: int, grid: list[int]) -> Iterator[tuple[str, Usage]]:
    bench = Bench(bench.folder / str(subjects))  # Each size pays for a new MLflow store.
    bench.write_cohort("cohort", subjects, grid)
    for step in _STEPS:
        yield step, bench.run("neurocae", step, "cohort", "--out=out", *_BRIEF)


def _name(step: str) -> str:
    return _NAMES.get(step, f"`{step}`")
