"""The HTTP interface: MLflow's three routes, with limits."""

import asyncio
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from neurocae.inference.model import Model
from neurocae.inference.request_body import BadRequestError, scans_in
from neurocae.inference.uploads import predict_uploads

MAX_OPEN_REQUESTS = 8
_UPLOAD_SECONDS = 300
_RETRY = {"Retry-After": "10"}


@dataclass(frozen=True)
class Loaded:
    name: str
    """`models:/NAME/VERSION`, or a folder's last name."""
    model: Model


class Service:
    """Uploads wait on disk and are scored one at a time, so memory does not grow with clients."""

    def __init__(self, current: Callable[[], Loaded | None], *, max_megabytes: int) -> None:
        self._current = current
        self._max_megabytes = max_megabytes
        self._scorer = ThreadPoolExecutor(1)
        self._open = 0
        routes = [
            Route("/health", self.health),
            Route("/ping", self.ping),
            Route("/invocations", self.invocations, methods=["POST"]),
        ]
        self.app = Starlette(routes=routes, exception_handlers={HTTPException: _refusal})

    async def health(self, request: Request) -> JSONResponse:
        return JSONResponse({"alive": True})

    async def ping(self, request: Request) -> JSONResponse:
        return JSONResponse(_identity(self._loaded()))

    async def invocations(self, request: Request) -> JSONResponse:
        loaded = self._loaded()
        if self._open >= MAX_OPEN_REQUESTS:
            raise HTTPException(503, "The server is busy. Try again shortly.", _RETRY)
        self._open += 1
        try:
            with tempfile.TemporaryFile() as body:
                await self._receive(request, body)
                kind = request.headers.get("content-type", "")
                work = self._scorer.submit(_score, loaded.model, body, kind)
                rows = await asyncio.wrap_future(work)
        except BadRequestError as error:
            raise HTTPException(400, str(error)) from None
        finally:
            self._open -= 1
        return JSONResponse({"predictions": rows, **_identity(loaded)})

    def _loaded(self) -> Loaded:
        if (loaded := self._current()) is None:
            raise HTTPException(503, "No model is loaded yet.", _RETRY)
        return loaded

    async def _receive(self, request: Request, body: IO[bytes]) -> None:
        self._require_room(int(request.headers.get("content-length", 0)))
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                async for chunk in request.stream():
                    self._require_room(body.tell() + len(chunk))  # Chunks declare no length.
                    body.write(chunk)
        except TimeoutError, ClientDisconnect:
            raise HTTPException(408, "The upload did not finish.") from None

    def _require_room(self, size: int) -> None:
        if size > self._max_megabytes * 2**20:
            limit = f"A request may have {self._max_megabytes} MiB."
            raise HTTPException(413, f"{limit} Send one scan at a time, as .nii.gz.")


def _score(model: Model, body: IO[bytes], content_type: str) -> list[dict[str, Any]]:
    body.seek(0)
    return predict_uploads(model, scans_in(body.read(), content_type)).to_dict("records")


def _identity(loaded: Loaded) -> dict[str, Any]:
    return {"model": loaded.name, "simulated": loaded.model.description.simulated}


def _refusal(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, HTTPException)
    return JSONResponse({"message": error.detail}, error.status_code, error.headers)
