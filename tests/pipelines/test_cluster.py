import socket

import kfp
import pytest
import yaml
from kfp import compiler, dsl
from werkzeug import Response
from werkzeug.utils import redirect

from neurocae.support.errors import ServiceError, UserError
from pipelines import cluster, cluster_client
from tests.pipelines.kubeflow_stand_in import refusal, serving

ARGUMENTS = {"revision": "main"}


@dsl.component(base_image="neurocae:cpu", install_kfp_package=False)
def echo(text: str) -> str:
    return text


@dsl.pipeline
def tiny(revision: str):
    resolved = echo(text=revision).set_caching_options(False)
    echo(text=resolved.output)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline") / "tiny.yaml"
    compiler.Compiler().compile(tiny, str(path))
    return path


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.delenv("KFP_TOKEN", raising=False)
    monkeypatch.setattr(kfp.Client, "_LOCAL_KFP_CONTEXT", str(tmp_path / "context.json"))
    with serving() as stand_in:
        yield stand_in


@pytest.fixture
def target(server):
    return {"name": "study", "host": server.url, "namespace": None, "service_account": "runner"}


@pytest.fixture
def submit(package, target):
    return lambda **changes: cluster.submit(package, ARGUMENTS, **target | changes)


@pytest.fixture
def schedule(package, target):
    monthly = target | {"cron": "0 2 1 * *"}
    return lambda **changes: cluster.schedule(package, ARGUMENTS, **monthly | changes)


@pytest.mark.parametrize(("action", "kept"), [("submit", "runs"), ("schedule", "recurringruns")])
def test_sends_the_pipeline_as_compiled(request, server, package, action, kept, capsys):
    identifier = request.getfixturevalue(action)(pipeline_root="s3://bucket/artifacts")
    sent = server.stored[kept][identifier]
    spec = sent.get("pipeline_spec")
    if action == "schedule":  # With the pipeline inline, the backend's MLflow plugin fails.
        assert not spec
        version = sent["pipeline_version_reference"]["pipeline_version_id"]
        spec = yaml.safe_load(server.uploads[version])
    assert spec == yaml.safe_load(package.read_text())
    assert sent["runtime_config"]["pipeline_root"] == "s3://bucket/artifacts"
    tasks = spec["root"]["dag"]["tasks"].values()
    caching = sorted((task["cachingOptions"] for task in tasks), key=len)  # Maps have no order.
    assert caching == [{}, {"enableCache": True}]
    assert sent["runtime_config"]["parameters"] == ARGUMENTS
    assert sent["service_account"] == "runner"
    assert capsys.readouterr().out == ""


def test_runs_share_one_experiment_in_each_namespace(server, submit):
    for namespace in ("first", "first", "second"):
        submit(namespace=namespace)
    assert [it["namespace"] for it in server.all("experiments")] == ["first", "second"]
    assert len(server.all("runs")) == 3


def test_a_schedule_has_seconds_and_never_piles_up(server, schedule):
    made = server.stored["recurringruns"][schedule()]
    assert made["trigger"] == {"cron_schedule": {"cron": "0 0 2 1 * *"}}
    assert (made["mode"], made["no_catchup"], made["max_concurrency"]) == ("ENABLE", True, 1)


def test_scheduling_again_replaces_only_its_own_even_on_a_later_page(server, schedule):
    other = schedule(name="other-study")
    for day in range(1, 6):
        latest = schedule(cron=f"0 2 {day} * *")
        assert server.active_schedules() == [other, latest]
    assert len(server.all("pipelines")) == 2


@pytest.mark.parametrize("carried_out", [False, True], ids=["refused", "reply lost"])
@pytest.mark.parametrize("step", ["/recurringruns", ":enable", ":disable"])
def test_a_failed_update_leaves_one_active_schedule(server, schedule, step, carried_out):
    old = schedule()

    def fail(request, carry_out):
        if request.method != "POST" or not request.path.endswith(step):
            return None
        if carried_out:
            carry_out()
        return refusal(500, "database is locked")

    server.interfere = fail
    if (step, carried_out) == (":disable", True):
        assert [schedule()] == server.active_schedules() != [old]
    else:
        with pytest.raises(ServiceError, match="500 database is locked"):
            schedule()
        assert server.active_schedules() == [old]


def test_an_outage_during_the_switch_is_reported_and_fixed_by_a_rerun(server, schedule):
    schedule()
    server.interfere = lambda *_: len(server.active_schedules()) == 2 and refusal(502, "down")
    with pytest.raises(ServiceError, match="may both be on"):
        schedule()
    server.interfere = lambda *_: None
    assert [schedule()] == server.active_schedules()


def test_token_comes_from_the_environment_and_is_never_shown(server, submit, monkeypatch):
    server.token = "current-token"
    monkeypatch.setenv("KFP_TOKEN", "expired-token")
    with pytest.raises(UserError, match=r"(?s)401 User identity.*KFP_TOKEN") as failure:
        submit()
    assert "expired-token" not in str(failure.value)
    monkeypatch.setenv("KFP_TOKEN", "current-token\n")
    assert submit() in server.stored["runs"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (refusal(403, "service account is not allowed"), "403 service account is not allowed"),
        (redirect("/login"), "KFP_TOKEN"),
        (Response("<html>Sign in</html>", mimetype="text/html"), "web page"),
    ],
)
def test_stops_at_the_first_answer_that_is_not_the_apis(server, submit, answer, message):
    server.interfere = lambda *_: answer
    with pytest.raises(UserError, match=message):
        submit()
    assert len(server.requests) == 1


@pytest.mark.parametrize("listening", [False, True], ids=["closed", "silent"])
def test_gives_up_on_a_server_that_does_not_answer(submit, monkeypatch, listening):
    monkeypatch.setattr(cluster_client, "TIMEOUT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listening:
            ours.listen()
        with pytest.raises(ServiceError, match="timed out" if listening else "refused"):
            submit(host=f"http://127.0.0.1:{ours.getsockname()[1]}")


def test_mistakes_are_caught_before_any_request(server, schedule):
    with pytest.raises(UserError, match="leave the seconds out"):
        schedule(cron="0 0 2 1 * *")
    logins = server.url.replace("//", "//me:hidden@"), f"{server.url}/?token=hidden"
    for host in (server.url.removeprefix("http://"), *logins):
        with pytest.raises(UserError, match="expected a URL") as failure:
            schedule(host=host)
        assert "hidden" not in str(failure.value)
    assert server.requests == []
