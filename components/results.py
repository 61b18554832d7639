"""From the folds' networks to a registered, and perhaps promoted, model."""

from kfp.dsl import HTML, ClassificationMetrics, Dataset, Input, Metrics, Model, Output

from components import component


@component
def evaluate(
    study: Input[Dataset],
    finetuned: Input[list[Model]],
    transferred: Input[list[Model]],
    evaluation: Output[Dataset],
    metrics: Output[Metrics],
    roc_and_confusion: Output[ClassificationMetrics],
) -> None:
    """Write predictions and metrics, beside the baselines'."""
    from neurocae.drivers.cluster.charts import Charts
    from neurocae.drivers.cluster.running import run_step

    inputs = [part.path for part in (study, *finetuned, *transferred)]
    for name, value in run_step("evaluate", inputs, evaluation.path).items():
        metrics.log_metric(name, value)
    if charts := Charts.of(study.path, evaluation.path):
        roc_and_confusion.log_confusion_matrix(charts.classes, charts.confusion)
        roc_and_confusion.log_roc_curve(
            charts.false_positive_rates, charts.true_positive_rates, charts.thresholds
        )


@component
def saliency(
    study: Input[Dataset],
    pretrained: Input[list[Model]],
    finetuned: Input[list[Model]],
    transferred: Input[list[Model]],
    evaluation: Input[Dataset],
    maps: Output[Dataset],
) -> None:
    """Write saliency maps and rank their regions."""
    from neurocae.drivers.cluster.running import run_step

    inputs = [part.path for part in (study, *pretrained, *finetuned, *transferred, evaluation)]
    run_step("saliency", inputs, maps.path)


@component
def report(
    study: Input[Dataset],
    pretrained: Input[list[Model]],
    finetuned: Input[list[Model]],
    transferred: Input[list[Model]],
    evaluation: Input[Dataset],
    maps: Input[Dataset],
    results: Output[Dataset],
    page: Output[HTML],
) -> None:
    """Write the report."""
    from neurocae.drivers.cluster.running import copy_report, run_step

    inputs = [p.path for p in (study, *pretrained, *finetuned, *transferred, evaluation, maps)]
    run_step("report", inputs, results.path)
    copy_report(results.path, page.path)


@component
def register(
    study: Input[Dataset],
    pretrained: Input[list[Model]],
    finetuned: Input[list[Model]],
    transferred: Input[list[Model]],
    evaluation: Input[Dataset],
    results: Input[Dataset],
    models: Output[Model],
) -> None:
    """Register each task's best network as the challenger."""
    from neurocae.drivers.cluster.running import run_step

    inputs = [p.path for p in (study, *pretrained, *finetuned, *transferred, evaluation, results)]
    run_step("register", inputs, models.path)


@component
def promote(study: Input[Dataset]) -> dict:
    """Make each new model the champion if it passes the gate. A refusal is no failure."""
    from neurocae.drivers.cluster.running import gate

    return gate(study.path)


@component
def end_run(request: str, succeeded: bool) -> None:
    """Mark the MLflow run finished; or failed, unless it has finished."""
    from neurocae.drivers.cluster import running

    running.end_run(request, succeeded=succeeded)
