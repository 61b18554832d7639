"""The client of a Kubeflow Pipelines server, with plain messages for its failures."""

import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import kfp
from kfp_server_api import ApiException, V2beta1GetHealthzResponse
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from neurocae.support.errors import ServiceError, UserError, without_credentials

TIMEOUT_SECONDS = 15
FAILURES = (ApiException, HTTPError)


class Client(kfp.Client):
    """kfp's client, held to one address and to a time limit. It has an option for neither."""

    def __init__(self, host: str) -> None:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            super().__init__(
                host,
                existing_token=os.environ.get("KFP_TOKEN", "").strip(),
                ssl_ca_cert=os.environ.get("SSL_CERT_FILE"),
            )
        pool = self.runs.api_client.rest_client.pool_manager
        self._send, pool.request = pool.request, self._request

    def _request(self, method: str, url: str, **options: Any) -> BaseHTTPResponse:
        limits = {"timeout": TIMEOUT_SECONDS, "retries": False, "redirect": False}
        reply = self._send(method, url, **options | limits)
        # kfp would read a web page as an empty answer, and report a run that was never made.
        if reply.status == 200 and "json" not in reply.headers.get("Content-Type", ""):
            raise HTTPError("the answer is a web page, not the API's")
        return reply

    def backend_version(self) -> str:
        """Ask for the server's version, which kfp's model of the health response leaves out."""
        settings = self.runs.api_client.configuration
        login = {it["key"]: it["value"] for it in settings.auth_settings().values() if it["value"]}
        answer = self.runs.api_client.request(
            "GET", f"{settings.host}/apis/v2beta1/healthz", headers=login
        )
        return str(json.loads(answer.data).get("tag_name", "unknown"))

    def get_kfp_healthz(self, sleep_duration: int = 0) -> V2beta1GetHealthzResponse:
        # The constructor asks this, without a time limit, only to guess at a namespace.
        return V2beta1GetHealthzResponse()


@contextmanager
def connection(host: str) -> Iterator[Client]:
    """Yield a client, and turn its failures into errors with advice."""
    if not re.match(r"https?://[^/\s]", host) or without_credentials(host) != host:
        raise UserError(
            f"--host '{without_credentials(host)}': expected a URL without a login, such as "
            "http://localhost:8888. A token goes in KFP_TOKEN."
        )
    try:
        with redirect_stdout(sys.stderr):  # kfp prints links to its pages.
            yield Client(host)
    except FAILURES as error:
        status = getattr(error, "status", 0)
        if status in (302, 303, 401, 403):
            raise UserError(
                f"Kubeflow Pipelines at {host} refused: {cause_of(error)}\nCheck KFP_TOKEN and "
                "--namespace, and that the server allows the service account (docs/kubernetes.md)."
            ) from None
        raise ServiceError(
            f"Kubeflow Pipelines at {host} failed: {cause_of(error)}\n"
            "Check --host, --namespace and the server, then run the command again."
        ) from None


def cause_of(error: Exception) -> str:
    """Describe a failed request in one short line."""
    if not isinstance(error, ApiException) or not error.status:
        return " ".join(str(error).split())[:400]
    try:
        detail = json.loads(error.body)["message"]
    except ValueError, KeyError, TypeError:
        detail = error.reason
    return f"{error.status} {detail}"[:600]
