"""The HTTP server: MLflow's three routes and request formats, with limits on size and load."""

import asyncio
import base64
import json
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from neurocae.inference.input_columns import MissingColumnError
from neurocae.inference.model import Model
from neurocae.inference.uploads import predict_uploads

MAX_SCANS = 16

_MAX_JSON_VALUES = 10_000
_TOO_MANY = f"A request holds from 1 to {MAX_SCANS} scans, and little else."
_USAGE = (
    "Send a scan file as application/octet-stream, or application/json such as "
    '{"dataframe_records": [{"scan": "<the file in base64>"}]}. A request cannot name a file.'
)


class BadRequestError(Exception):
    """An invalid request. The message goes back to the client."""


def scans_in(body: bytes, content_type: str) -> list[dict[str, Any]]:
    """Extract a request's records, each with a file's bytes as `scan` and any further fields.

    The body is one file as it is, or several as base64 in MLflow's JSON forms.
    """
    if content_type.partition(";")[0].strip().lower() != "application/json":
        return [{"scan": body}]
    # Parsed, many small values take twenty times their size. Base64 has none of these characters.
    if sum(map(body.count, b",[{")) > _MAX_JSON_VALUES:
        raise BadRequestError(_TOO_MANY)
    try:
        records = _records(json.loads(body))
        if not 0 < len(records) <= MAX_SCANS:
            raise BadRequestError(_TOO_MANY)
        return [
            # Some encoders break their lines.
            record | {"scan": base64.b64decode(record["scan"].replace("\n", ""), validate=True)}
            for record in records
        ]
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise BadRequestError(_USAGE) from None


def _records(content: dict[str, Any]) -> list[dict[str, Any]]:
    if split := content.get("dataframe_split"):
        return [dict(zip(split["columns"], row, strict=True)) for row in split["data"]]
    form = next((f for f in ("dataframe_records", "instances") if f in content), "inputs")
    rows = content[form]
    if not isinstance(rows, dict):
        return rows
    count = 1 if isinstance(rows["scan"], str) else len(rows["scan"])
    if count > MAX_SCANS:
        raise BadRequestError(_TOO_MANY)
    columns = [it if isinstance(it, list) else [it] * count for it in rows.values()]
    return [dict(zip(rows, row, strict=True)) for row in zip(*columns, strict=True)]


MAX_OPEN_REQUESTS = 8
_UPLOAD_SECONDS = 300
_RETRY = {"Retry-After": "10"}


@dataclass(frozen=True)
class LoadedModel:
    """A served model, and the name that responses give it."""

    name: str
    """`models:/NAME/VERSION`, or a folder's last name."""
    model: Model

    def __post_init__(self) -> None:
        self.model.description.require_target()


class Service:
    """The HTTP app that scores uploads with the model that `current` returns.

    Uploads wait on disk and are scored one at a time, so memory does not grow with clients.
    """

    def __init__(self, current: Callable[[], LoadedModel | None], *, max_megabytes: int) -> None:
        self._current = current
        self._max_megabytes = max_megabytes
        self._scorer = ThreadPoolExecutor(1)
        self._open = 0
        routes = [
            Route("/health", self.health),
            Route("/ping", self.ping),
            Route("/invocations", self.invocations, methods=["POST"]),
        ]
        self.app = Starlette(routes=routes, exception_handlers={HTTPException: _error_response})

    async def health(self, request: Request) -> JSONResponse:
        return JSONResponse({"alive": True})

    async def ping(self, request: Request) -> JSONResponse:
        loaded = self._loaded()
        columns = list(loaded.model.inputs.names.values())
        return JSONResponse(_identity(loaded) | ({"columns": columns} if columns else {}))

    async def invocations(self, request: Request) -> JSONResponse:
        loaded = self._loaded()
        if self._open >= MAX_OPEN_REQUESTS:
            raise HTTPException(503, "The server is busy. Try again shortly.", _RETRY)
        self._open += 1
        try:
            with tempfile.TemporaryFile() as body:
                await self._receive(request, body)
                kind = request.headers.get("content-type", "")
                work = self._scorer.submit(_score, loaded.model, body, kind, request.query_params)
                rows = await asyncio.wrap_future(work)
        except (BadRequestError, MissingColumnError) as error:
            raise HTTPException(400, str(error)) from None
        finally:
            self._open -= 1
        return JSONResponse({"predictions": rows, **_identity(loaded)})

    def _loaded(self) -> LoadedModel:
        if (loaded := self._current()) is None:
            raise HTTPException(503, "No model is loaded yet.", _RETRY)
        return loaded

    async def _receive(self, request: Request, body: IO[bytes]) -> None:
        self._check_size(int(request.headers.get("content-length", 0)))
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                async for chunk in request.stream():
                    self._check_size(body.tell() + len(chunk))  # Chunks declare no length.
                    body.write(chunk)
        except TimeoutError, ClientDisconnect:
            raise HTTPException(408, "The upload did not finish.") from None

    def _check_size(self, size: int) -> None:
        if size > self._max_megabytes * 2**20:
            limit = f"A request may have {self._max_megabytes} MiB."
            raise HTTPException(413, f"{limit} Send one scan at a time, as .nii.gz.")


def _score(
    model: Model, body: IO[bytes], content_type: str, query: Mapping[str, str]
) -> list[dict[str, Any]]:
    body.seek(0)
    records = scans_in(body.read(), content_type)
    # The URL's values stand for the fields that a record lacks.
    fields = [model.inputs.select(query) | model.inputs.select(record) for record in records]
    columns = {name: [it.get(name) for it in fields] for name in set().union(*fields)}
    return predict_uploads(model, [it["scan"] for it in records], columns).to_dict("records")


def _identity(loaded: LoadedModel) -> dict[str, Any]:
    return {"model": loaded.name, "simulated": loaded.model.description.simulated}


def _error_response(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, HTTPException)
    return JSONResponse({"message": error.detail}, error.status_code, error.headers)
