"""What the report says and draws for a number, and for the user's own classes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from neurocae.cohort.tasks import Task
from neurocae.config import Settings
from neurocae.evaluation.cohort_tests import imbalance
from neurocae.evaluation.experiments import Arm, Row
from neurocae.evaluation.intervals import summarise
from neurocae.evaluation.model_comparison import paired_differences
from neurocae.report.cohort_tables import Cohort
from neurocae.report.curves import learning_figure
from neurocae.report.experiment_tables import ExperimentTables
from neurocae.report.regression_figures import residual_figure
from neurocae.report.results_page import results_page
from neurocae.report.saving_results import save_task_results
from neurocae.report.task_results import TaskResults
from neurocae.report.verdict import markdown_verdict, verdict
from tests.scores import people, scored

MMSE = Task("cognition", (), column="column:mmse")
NONE_EXCLUDED = pd.DataFrame(columns=["diagnosis", "cause"])


def results_of(task, rows, scans):
    metrics = {
        name: {"cv": summarise(own, task.classes, seed=0)}
        for name, own in rows.groupby("model", sort=False)
    }
    model = next(iter(metrics))
    differences = paired_differences(rows, task.classes, model=model, seed=0).assign(split="cv")
    own = rows[rows["model"] == model]
    return TaskResults(task, model, metrics, own, scans, differences, 0, False)


def regression(noise, *, task=MMSE, count=80, unit=1.0, **columns):
    """Give rows and scans. `noise` is each model's error, in the target's standard deviations."""
    rng = np.random.default_rng(0)
    values = unit * rng.normal(25, 4, count)
    scans = people([""], count, **{task.column: values}).assign(**columns)
    predicted = {name: values + rng.normal(0, 4 * unit * sd, count) for name, sd in noise.items()}
    common = scans[["subject"]].assign(split="cv", repeat=0, fold=scans.index % 2, label=values)
    rows = [
        common.assign(model=name, prediction=prediction)
        for name, prediction in (predicted | {"mean": values.mean()}).items()
    ]
    return pd.concat(rows), scans


def said(noise, *, task=MMSE, **options):
    return " ".join(map(str, verdict(results_of(task, *regression(noise, task=task, **options)))))


def test_a_regression_wins_by_the_smaller_error():
    text = said({"nae": 0.4, "ridge": 0.9, "volumes": 0.1})
    assert text.startswith("The nae network predicts mmse better than always guessing the mean.")
    assert "It beats ridge regression" in text and "It does worse than the regional volumes" in text


@pytest.mark.parametrize(("noise", "count"), [(1, 80), (0.1, 8)])
def test_a_regression_that_may_be_useless_beats_nothing(noise, count):
    text = said({"nae": noise, "ridge": 3}, count=count)
    assert "is not shown to predict mmse" in text and "It does not clearly beat ridge" in text


@pytest.mark.parametrize(("unit", "text"), [(0.001, "MAE) is 0.001"), (1000, "MAE) is 1,")])
def test_errors_keep_their_digits_in_any_unit(unit, text):
    assert text in said({"nae": 0.4}, unit=unit)


def test_a_regressions_win_over_age_has_to_hold_where_age_is_known():
    noise = {"nae": 0.4, "demographics": 1}
    ages = 3 * regression(noise)[1]["column:mmse"].where(np.arange(80) < 30)
    text = said(noise, age=ages, sex="F")
    assert "It does not clearly beat age and sex" in text
    assert "On the 30 subjects whose age and sex the table gives, the difference is +" in text


def test_a_confound_gets_its_remedy_until_that_is_on():
    columns = {"age": 3 * regression({})[1]["column:mmse"], "site": list("aabb") * 20}
    flagged = said({"nae": 0.4}, **columns)
    assert "The target varies with age." in flagged and "set confounds=[age]." in flagged
    assert "confounds=[site, age]" in said({}, task=replace(MMSE, confounds=("site",)), **columns)

    task = replace(MMSE, confounds=("age",))
    adjusted = said({"nae": 0.4, "demographics": 1}, task=task, **columns)
    assert "These results are adjusted for age." in adjusted and "confounds=" not in adjusted
    assert "It beats sex alone." in adjusted


def test_sites_that_no_fold_trained_on_are_not_called_adjusted():
    task = replace(MMSE, confounds=("site",))
    assert "for site only in training" in said({"nae": 0.4}, task=task, site=["a", "b"] * 40)
    assert "only in training" not in said({"nae": 0.4}, task=task, site=list("aabb") * 20)


def test_a_target_is_tested_against_every_factor_but_itself():
    _, scans = regression({}, task=(age := Task("age", (), column="age")), sex=["F", "M"] * 40)
    (row,) = imbalance(age, scans).itertuples()
    assert np.isnan([row.age_p, row.site_p]).all()
    assert row.sex_p == pytest.approx(stats.kruskal(scans["age"][::2], scans["age"][1::2]).pvalue)
    (row,) = imbalance(Task("sex", ("F", "M"), column="sex"), scans).itertuples()
    assert np.isnan(row.sex_p) and 0 < row.age_p < 1


def test_a_subgroup_has_its_own_error_if_it_is_large_enough():
    result = results_of(MMSE, *regression({"nae": 0.4}, site=["a"] * 71 + ["b"] * 9))
    groups, rows = result.subgroups.set_index("group"), result.predictions[:71]
    assert groups["mae"]["a"] == pytest.approx((rows["prediction"] - rows["label"]).abs().mean())
    assert groups["n"]["b"] == 9 and np.isnan(groups["mae"]["b"])


def test_the_label_curves_gain_is_the_fall_in_error(tmp_path):
    rows, _ = regression({"nae": 0.2, "nae-scratch": 0.8})
    fits = pd.DataFrame({"model": ["nae", "nae-scratch"], "subjects": 40})
    tables = ExperimentTables(
        task=MMSE, metrics={}, predictions=rows, fits=fits, out=tmp_path, simulated=False
    )
    arms = [Row(Arm("nae", "scratch"), "scratch"), Row(Arm("nae"), "autoencoder")]
    (point,) = tables._label_curve(arms, seed=0).itertuples()
    assert 0 < point.gain_low < point.gain == pytest.approx(point.scratch - point.pretrained)


def test_the_residuals_of_a_constant_have_a_slope_of_minus_one():
    figure = residual_figure(regression({})[0], MMSE, "nae", simulated=False)
    assert [text.get_text() for text in figure.legends[0].texts] == ["Slope −1.00"]


def test_folds_that_stop_early_are_averaged_while_all_of_them_run():
    folds = [[{"loss": 9, "squared_error": error} for error in run] for run in ([4, 2, 1], [2, 1])]
    mean = learning_figure(folds, "cae", "", simulated=False).axes[0].lines[-1].get_ydata()
    np.testing.assert_array_equal(mean, [3, 1.5, np.nan])


def test_the_cohort_table_has_diagnoses_of_the_users_own():
    summary = Cohort(people(("FTD", "AD", ""), 9), NONE_EXCLUDED).summary
    assert list(summary["diagnosis"]) == ["AD", "FTD", "unlabelled"]


def test_classes_stay_text_in_figures_pages_tables_and_markdown(tmp_path):
    task = Task("kind", ("$a^$", "<b>", "_x", "=1"), column="column:kind")
    cases = people(task.classes, 40)
    rows = scored(cases, task.classes, {"nae": 2, "svm": 1})
    scans = cases.assign(**{"column:kind": cases["diagnosis"], "diagnosis": ""})
    result = save_task_results(results_of(task, rows, scans), rows, tmp_path)
    assert "<!-- _x -->" in result.figures["reliability"].read_text()
    assert "\n'=1,10," in (tmp_path / "tables/kind-subjects.csv").read_text()
    assert r"**kind: \$a^\$ vs \<b\> vs \_x vs =1.**" in markdown_verdict(result)
    section = {"result": result, "learning": [], "solved": False, "saliency": "", "subsections": []}
    page = results_page(
        "results.html",
        settings=Settings(),
        cohort=Cohort(scans, NONE_EXCLUDED),
        simulated=False,
        sections=[section],
        **dict.fromkeys(["subsections", "notes", "run", "methods", "data_fingerprint"], ""),
    )
    assert "10 “&lt;b&gt;”" in page and "<b>" not in page and "iagnos" not in page
