"""The part of the Kubeflow Pipelines API that our commands use, after its spec."""

import json
import threading
import uuid
from contextlib import contextmanager

import kfp_server_api as spec
from werkzeug import Request, Response
from werkzeug.serving import make_server

PAGE_SIZE = 2
# Collection in the URL: its model in the spec, its key in a listing, and its ID field.
COLLECTIONS = {
    "experiments": (spec.V2beta1Experiment, "experiments", "experiment_id"),
    "pipelines": (spec.V2beta1Pipeline, "pipelines", "pipeline_id"),
    "runs": (spec.V2beta1Run, "runs", "run_id"),
    "recurringruns": (spec.V2beta1RecurringRun, "recurringRuns", "recurring_run_id"),
}


def reply(content, status=200):
    return Response(json.dumps(content), status, mimetype="application/json")


def refusal(status, message):
    return reply({"message": message}, status)


class StandIn:
    def __init__(self):
        self.stored = {collection: {} for collection in COLLECTIONS}
        self.requests = []
        self.token = None
        self.version = "2.18.0"
        self.uploads = {}
        # Gets the request and a function that carries it out; may answer in its place.
        self.interfere = lambda request, carry_out: None

    def all(self, collection):
        return list(self.stored[collection].values())

    def active_schedules(self):
        return [
            it["recurring_run_id"] for it in self.all("recurringruns") if it["mode"] == "ENABLE"
        ]

    def answer(self, request):
        self.requests.append(request)
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return refusal(401, "User identity is empty in the request header")
        return self.interfere(request, lambda: self._route(request)) or self._route(request)

    def _route(self, request):
        collection, _, rest = request.path.removeprefix("/apis/v2beta1/").partition("/")
        identifier, _, action = rest.partition(":")
        if collection == "healthz":
            return reply({"tag_name": self.version, "multi_user": False})
        if rest in ("upload", "upload_version"):
            return self._upload(request)
        if collection not in COLLECTIONS or (rest and identifier not in self.stored[collection]):
            return refusal(404, "Not Found")
        match request.method, bool(identifier), action:
            case "GET", False, "":
                return self._list(collection, request.args)
            case "POST", False, "":
                return self._create(collection, request.get_json())
            case "POST", True, "enable" | "disable":
                self.stored[collection][identifier]["mode"] = action.upper()
            case "DELETE", True, "":
                del self.stored[collection][identifier]
            case _:
                return refusal(405, "Method Not Allowed")
        return reply({})

    def _upload(self, request):
        """A new pipeline's first version is the uploaded file too."""
        pipeline = request.args.get("pipelineid") or str(uuid.uuid4())
        named = {"display_name": request.args["name"], "namespace": request.args.get("namespace")}
        self.stored["pipelines"].setdefault(pipeline, named | {"pipeline_id": pipeline})
        self.uploads[version := str(uuid.uuid4())] = request.files["uploadfile"].read().decode()
        return reply({"pipeline_id": pipeline, "pipeline_version_id": version})

    def _create(self, collection, body):
        model, _, id_field = COLLECTIONS[collection]
        if unknown := body.keys() - model.attribute_map.values():
            return refusal(400, f"unknown fields {unknown}")
        if collection != "experiments" and body["experiment_id"] not in self.stored["experiments"]:
            return refusal(404, "Experiment not found")
        body[id_field] = str(uuid.uuid4())
        self.stored[collection][body[id_field]] = body
        return reply(body)

    def _list(self, collection, query):
        wanted = {key: query[key] for key in ("namespace", "experiment_id") if query.get(key)}
        for predicate in json.loads(query.get("filter", "{}")).get("predicates", []):
            wanted[predicate["key"]] = predicate["stringValue"]
        found = [it for it in self.all(collection) if all(it.get(k) == wanted[k] for k in wanted)]
        start = int(query.get("page_token") or 0)
        end = start + PAGE_SIZE
        page = {COLLECTIONS[collection][1]: found[start:end], "total_size": len(found)}
        page["next_page_token"] = str(end) if end < len(found) else ""
        return reply({key: value for key, value in page.items() if value})  # As protobuf does.


@contextmanager
def serving():
    stand_in = StandIn()
    server = make_server("127.0.0.1", 0, Request.application(stand_in.answer), threaded=True)
    stand_in.url = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield stand_in
    finally:
        server.shutdown()
