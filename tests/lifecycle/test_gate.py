"""The gate and the rollback, on a real MLflow server."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from mlflow import MlflowClient
from typer.testing import CliRunner

from neurocae.cli.app import app
from neurocae.config import Promotion
from neurocae.inference.model import Model
from neurocae.lifecycle import gate_scores
from neurocae.lifecycle.gate import promote
from neurocae.lifecycle.rollback import rollback
from neurocae.preprocessing.sources import LocalScans
from neurocae.support.errors import ServiceError, UserError
from neurocae.support.files import read_json
from neurocae.tracking import lock
from neurocae.tracking.decision_history import Decision, Deficit
from neurocae.tracking.decisions import DecisionLog
from neurocae.tracking.registry import Registry
from tests.cohorts import read_table, write_blob
from tests.infra.processes import free_port
from tests.registry import TASK

RULE = Promotion(min_subjects=4)
# Whether the weak model is clear of chance depends on its folds.
LAX = Promotion(min_subjects=4, min_auc=0, beat_demographics=False)


def gate(registered, rule=RULE, **options):
    return promote(registered.name, TASK, rule, **options)


def crown(registered, study, **tags):
    return gate(registered, version=registered.add(study, **tags), force_reason="set-up").version


def outcomes(registered, version):
    return [
        decision.outcome
        for decision in DecisionLog(registered.model).read().versions[version].decisions
    ]


def test_a_better_model_is_promoted_and_a_worse_and_a_shuffled_one_are_refused(registered, trained):
    registered.add(trained("weak"))
    assert gate(registered, LAX).promoted
    registered.add(trained("good"))
    better = gate(registered)
    assert better.promoted and (better.champion, registered.champion) == ("1", "2")
    assert better.figures["shared"]["challenger"] > better.figures["shared"]["champion"] + 0.05

    registered.add(trained("weak"))
    worse = gate(registered, LAX)
    assert not worse.promoted and "below the champion's" in worse.reason
    registered.add(trained("shuffled"))
    shuffled = gate(registered)
    assert not shuffled.promoted and "interval starts at" in shuffled.reason
    assert registered.champion == "2"
    assert DecisionLog(registered.model).read().versions["3"].decisions == (worse,)


def test_the_gate_scores_the_studys_holdout_even_without_its_cache(registered, trained):
    study = trained("weak")
    registered.add(study, **{"neurocae.run_folder": "gone"})
    reported = read_json(study.out / "metrics.json")[TASK]["icae"]["holdout"]["auc"]["value"]
    holdout = gate(registered).figures["holdout"]
    assert holdout["challenger"] == pytest.approx(reported)
    assert (
        holdout["subjects"]
        == read_table(study.folder / "holdout.csv")["label"].value_counts().to_dict()
    )


def test_each_model_has_its_own_preprocessing_and_meets_nobody_it_has_seen(registered, trained):
    champion, challenger = trained("weak"), trained("good")  # Grey matter, and a smaller hold-out.
    crown(registered, champion)
    registered.add(challenger)
    scored = []
    original = gate_scores.pair_scores
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            gate_scores, "pair_scores", lambda c, *t, **k: scored.append(t) or original(c, *t, **k)
        )
        figures = gate(registered).figures

    planned = read_table(challenger.folder / "holdout.csv")
    seen = Model(champion.folder).lineage.has_seen(planned)
    assert figures["left_out"] == {"that a model was trained on": seen.sum()} and seen.any()
    for study, table in zip((challenger, champion), scored[-1], strict=True):
        assert set(table["subject"]) == set(planned.loc[~seen, "subject"])
        paths = [challenger.table.parent / "scans" / f"{name}.nii" for name in table["subject"]]
        assert list(table["p_AD"]) == pytest.approx(
            list(Model(study.folder).predict(paths)["p_AD"])
        )


def test_a_changed_holdout_scan_stops_the_gate(registered, trained, workdir):
    study = trained("good")
    registered.add(study)
    shutil.copytree(study.table.parent / "scans", workdir / "scans")
    subject = read_table(study.folder / "holdout.csv")["subject"][0]
    write_blob(workdir / "scans" / f"{subject}.nii", seed=999)
    shutil.copy(study.table, workdir)
    with pytest.raises(UserError, match=f"held out for {subject}"):
        gate(registered, source=LocalScans(workdir))
    assert outcomes(registered, "1") == []


def test_the_gate_twice_changes_nothing_but_a_new_rule_is_applied(registered, trained):
    registered.add(trained("good"))
    for rule, promoted in ((Promotion(min_subjects=50), False), (RULE, True)):
        assert gate(registered, rule).promoted == promoted
        before = registered.state()
        assert gate(registered, rule).promoted == promoted
        assert registered.state() == before
    assert outcomes(registered, "1") == ["refused", "promoted"]


def test_the_champions_deficit_counts_against_the_next_challenger(registered, trained):
    registered.add(trained("good"))
    ledger = DecisionLog(registered.model)
    earlier = Decision(version="1", outcome="promoted", reason="", deficit=Deficit(auc=0.008))
    ledger.apply(ledger.read().versions["1"], earlier)
    registered.add(trained("good"))
    assert "the 0.008 that earlier promotions" in gate(registered, Promotion(margin=0.005)).reason
    assert gate(registered).deficit == earlier.deficit


def test_a_refusal_by_an_earlier_rule_is_judged_anew(registered, trained):
    registered.add(trained("good"))
    ledger = DecisionLog(registered.model)
    earlier = Decision(version="1", outcome="refused", reason="By 0.011.", rule=RULE)
    ledger.apply(ledger.read().versions["1"], earlier)
    assert gate(registered).promoted


def test_a_baseline_without_the_ages_of_one_class_is_not_beaten(registered, trained, workdir):
    study = trained("good")
    registered.add(study)
    (workdir / "scans").symlink_to(study.table.parent / "scans")
    rows = read_table(study.table)
    rows["age"] = rows["age"].where(rows["diagnosis"] == "NC")
    rows.to_csv(workdir / "cohort.csv", index=False)
    decision = gate(registered, source=LocalScans(workdir))
    assert not decision.promoted and "which leaves 0 AD and" in decision.reason


@pytest.mark.parametrize("unsigned", ["1", "2"])
def test_a_model_without_signatures_stops_the_gate(registered, trained, monkeypatch, unsigned):
    crown(registered, trained("good"))
    registered.add(trained("good"))
    fetch = Registry.fetch

    def without_signatures(registry, name, version, target):
        folder = fetch(registry, name, version, target)
        if version == unsigned:
            (folder / "signatures.safetensors").unlink()
        return folder

    monkeypatch.setattr(Registry, "fetch", without_signatures)
    with pytest.raises(UserError, match=f"version {unsigned}: its signatures.safetensors is miss"):
        gate(registered)
    assert (registered.champion, outcomes(registered, "2")) == ("1", [])


def test_a_rollback_is_not_undone(registered, trained):
    crown(registered, trained("weak"))
    registered.add(trained("good"))
    assert gate(registered).promoted
    rollback(registered.name, TASK, reason="a site complained")
    assert registered.champion == "1"

    assert "It was rolled back" in gate(registered).reason
    registered.add(trained("good"))  # The next scheduled run, on the same data.
    assert "version 2, now rolled back" in gate(registered).reason
    assert registered.champion == "1"
    with pytest.raises(UserError, match="no earlier champion"):
        rollback(registered.name, TASK)

    assert gate(registered, version="2", force_reason="the site was wrong").promoted
    assert outcomes(registered, "2") == ["promoted", "rolled back", "forced"]


def test_rollbacks_go_further_back_and_an_old_run_does_not_retake_the_alias(registered, trained):
    for _ in range(3):
        crown(registered, trained("good"))
    assert "was replaced" in gate(registered, version="1").reason
    assert [rollback(registered.name, TASK).version for _ in range(2)] == ["2", "1"]


def test_simulated_data_never_replaces_real_data(registered, trained):
    crown(registered, trained("good"), simulated="true")
    registered.add(trained("weak"))
    assert gate(registered, LAX).promoted  # Worse, but the only real model.
    registered.add(trained("good"), simulated="true")
    assert "never replaces" in gate(registered).reason
    with pytest.raises(UserError, match="never replaces"):
        gate(registered, force_reason="please")
    with pytest.raises(UserError, match="never replaces"):
        rollback(registered.name, TASK)
    assert registered.champion == "2"


def test_a_gate_whose_champion_changed_starts_again(registered, trained, monkeypatch):
    good, weak = registered.add(trained("good")), registered.add(trained("weak"))
    original = gate_scores.score_holdout

    def overtaken(*arguments):
        gate(registered, version=good, force_reason="another gate was quicker")
        return original(*arguments)

    monkeypatch.setattr(gate_scores, "score_holdout", overtaken)
    decision = gate(registered, version=weak)
    assert (decision.promoted, decision.champion, registered.champion) == (False, good, good)
    assert outcomes(registered, weak) == ["refused"]


def test_of_two_gates_that_finish_together_the_second_meets_the_first(
    registered, trained, monkeypatch
):
    good, weak = registered.add(trained("good")), registered.add(trained("weak"))
    enact, held_up, rivals = DecisionLog.apply, threading.Event(), []

    def overtaken(*arguments):
        """The first gate has checked the champion, and is about to write."""
        monkeypatch.setattr(DecisionLog, "apply", enact)
        rivals.append(pool.submit(gate, registered, version=weak))
        rivals[0].add_done_callback(lambda _: held_up.set())
        held_up.wait()
        enact(*arguments)

    monkeypatch.setattr(lock, "say", lambda _: held_up.set())
    monkeypatch.setattr(DecisionLog, "apply", overtaken)
    with ThreadPoolExecutor() as pool:
        assert gate(registered, version=good, force_reason="set-up").promoted
    assert (rivals[0].result().champion, outcomes(registered, weak)) == (good, ["refused"])
    assert registered.champion == good


def test_two_that_ask_for_a_turn_in_the_same_moment_get_it_one_by_one(registered, monkeypatch):
    registered.client.create_registered_model(registered.model)
    put_up, together, asked = MlflowClient.set_registered_model_tag, threading.Barrier(2), set()

    def in_step(client, name, tag, text):
        meet = together.wait if tag not in asked else lambda: None
        asked.add(tag)
        meet()
        put_up(client, name, tag, text)
        meet()

    def take_turn(_):
        with lock.registry_lock(registered.model):
            return len(waited)

    waited = []
    monkeypatch.setattr(lock, "say", waited.append)
    monkeypatch.setattr(MlflowClient, "set_registered_model_tag", in_step)
    with ThreadPoolExecutor() as pool:
        assert max(pool.map(take_turn, range(2))) >= 1
    assert not registered.client.get_registered_model(registered.model).tags


def test_the_turn_of_a_killed_gate_lapses(registered, trained, monkeypatch, capsys):
    for _ in range(2):
        crown(registered, trained("good"))
    registered.client.set_registered_model_tag(registered.model, "neurocae.turn.killed", "writing")
    monkeypatch.setattr(lock, "ABANDONED_AFTER_SECONDS", 0.1)
    assert rollback(registered.name, TASK).version == "1"
    assert "Another gate is writing" in capsys.readouterr().err
    assert not registered.client.get_registered_model(registered.model).tags


@pytest.mark.parametrize("call", ["set_registered_model_alias", "update_model_version"])
def test_a_gate_that_died_half_way_is_finished_by_the_next(registered, trained, call):
    registered.add(trained("good"))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(MlflowClient, call, lambda *arguments: 1 / 0)
        gate(registered)
    assert gate(registered).promoted
    assert (registered.champion, outcomes(registered, "1")) == ("1", ["promoted"])
    assert registered.state()[1][0][0]["decision"] == "promoted"


def test_an_unreachable_registry_is_an_error(registered, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port()}")
    with pytest.raises(ServiceError) as failure:
        gate(registered)
    assert "secret" not in str(failure.value)


def test_the_commands(registered, trained):
    def neurocae(*arguments):
        named = [] if arguments == ("models",) else [f"--set=name={registered.name}"]
        return CliRunner().invoke(app, [*arguments, *named], catch_exceptions=False)

    crown(registered, trained("good"), **{"neurocae.data_revision": "0123456789abcdef"})
    registered.add(trained("shuffled"))
    assert neurocae("promote", TASK).exit_code == 0 and registered.champion == "1"
    for wrong in (["--force"], ["--force", "--reason", " "], ["--force", "--reason", "x" * 501]):
        with pytest.raises(UserError, match="--reason"):
            neurocae("promote", TASK, *wrong)
    text = "[red]Zoë's <script> =1+1"
    neurocae("promote", TASK, "--force", "--reason", f"{text}\nhttps://me:secret@example.org")
    assert registered.champion == "2"
    neurocae("rollback", TASK)

    listing = neurocae("models").stdout.split(registered.model)[1].split("\n\n")[0]
    first = listing.splitlines()[2].split()
    assert first[:3] + first[-3:] == ["1", "champion", "nae", "revision", "01234567", "restored"]
    assert f"version 2 forced: {text} https://example.org" in listing
    assert "version 2 refused" in listing and "secret" not in str(registered.state())


def test_a_study_without_a_holdout_is_refused_and_told_why(registered, trained, monkeypatch):
    crown(registered, trained("weak"))
    registered.add(trained("good"))
    score = gate_scores.score_holdout
    monkeypatch.setattr(gate_scores, "score_holdout", lambda m, cases, *a: score(m, cases[:0], *a))
    assert "The hold-out has 0 AD and 0 NC subjects" in gate(registered).reason


def test_a_scan_that_the_champion_rejects_is_left_out_for_both(registered, trained, monkeypatch):
    crown(registered, trained("good"))
    registered.add(trained("good"))
    count = len(read_table(trained("good").folder / "holdout.csv"))
    objections = iter([""] * count + ["unusable"] + [""] * count)
    monkeypatch.setattr(Model, "rejection_reason", lambda *arguments, **options: next(objections))
    figures = gate(registered).figures
    assert figures["left_out"] == {"whose scan a model rejects": 1}
    assert sum(figures["holdout"]["subjects"].values()) == count - 1
