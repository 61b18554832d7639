"""Check the Kubernetes namespace of the runs: service account, Secrets and GPU nodes."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from kubernetes import client, config
from kubernetes.utils import parse_quantity
from urllib3.exceptions import HTTPError

from neurocae.support.errors import UserError
from neurocae.support.plurals import counted, listed
from pipelines.cluster_client import TIMEOUT_SECONDS
from pipelines.platform import Platform
from pipelines.pods import CONFIG_MAPS, SECRETS

_APPLY = "Run `kubectl apply -k` on your overlay in infra/overlays/."
_TIMEOUT = {"_request_timeout": TIMEOUT_SECONDS}


class RunsNamespace:
    """The namespace that pipeline pods run in.

    Each `require_` method describes what it found, or raises an error that says what to fix.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self.logins: dict[str, str] = {}
        self.addresses: dict[str, str] = {}

    def require_account(self, account: str) -> str:
        outcome = client.V1ResourceAttributes(
            namespace=self._name, group="argoproj.io", resource="workflowtaskresults", verb="create"
        )
        user = f"system:serviceaccount:{self._name}:{account}"
        review = client.V1SubjectAccessReview(
            spec=client.V1SubjectAccessReviewSpec(user=user, resource_attributes=outcome)
        )
        with self._api_errors():
            if not self._named(self._core.list_namespaced_service_account, account):
                raise UserError(f"The namespace {self._name} has no {account}. {_APPLY}")
            reviews = client.AuthorizationV1Api(self._core.api_client)
            if not reviews.create_subject_access_review(review, **_TIMEOUT).status.allowed:
                raise UserError(f"{account} may not report its results to Argo. {_APPLY}")
        return f"{account}, in {self._name}"

    def require_variables(self) -> str:
        """Check the Secrets and ConfigMaps, and read them into `logins` and `addresses`."""
        with self._api_errors():
            for it in SECRETS:
                data = self._data(self._core.list_namespaced_secret, it.name, it.keys)
                self.logins |= {key: base64.b64decode(data[key]).decode() for key in data}
            for it in CONFIG_MAPS:
                self.addresses |= self._data(
                    self._core.list_namespaced_config_map, it.name, it.keys
                )
        found, problems = self.logins | self.addresses, []
        for kind, group in (("Secret", SECRETS), ("ConfigMap", CONFIG_MAPS)):
            fix = f"Run `infra/create-secrets {self._name}`." if kind == "Secret" else _APPLY
            for it in group:
                if not it.optional and (missing := [key for key in it.keys if key not in found]):
                    problems.append(f"The {kind} {it.name} lacks {listed(missing)}. {fix}")
        if problems:
            raise UserError(" ".join(problems))
        if "AWS_ACCESS_KEY_ID" in found:
            return "all there"
        return "no S3 key, so the account itself needs the rights; S3 is tried with your own login"

    def require_nodes(self, platform: Platform) -> str:
        gpu, size = platform.gpu, platform.heavy
        if not gpu.count:
            return "none are asked for"
        wanted = {gpu.type: gpu.count, "cpu": size.cpu, "memory": size.memory}
        with self._api_errors():
            nodes = self._core.list_node(
                label_selector=",".join(gpu.node_selector), **_TIMEOUT
            ).items

        def suits(node: Any) -> bool:
            has = node.status.allocatable or {}
            taints = (it for it in node.spec.taints or () if it.effect != "PreferNoSchedule")
            return (
                all(parse_quantity(has.get(it, 0)) >= parse_quantity(n) for it, n in wanted.items())
                and all(taint.key == gpu.toleration for taint in taints)
                and not node.spec.unschedulable
            )

        if not (count := sum(map(suits, nodes))):
            raise UserError(
                f"No schedulable node has {gpu.count} of {gpu.type}, {size.cpu} cores and "
                f"{size.memory}. Check the device plugin, gpu.node_selector and gpu.toleration, or "
                "train without a GPU: --set gpu.count=0. A pool that scales from zero has no node "
                "to show."
            )
        return counted(count, "node")

    @cached_property
    def _core(self) -> client.CoreV1Api:
        settings = client.Configuration()
        config.load_kube_config(client_configuration=settings)
        settings.retries = 0
        return client.CoreV1Api(client.ApiClient(settings))

    def _named(self, listing: Any, name: str) -> list[Any]:
        return listing(self._name, field_selector=f"metadata.name={name}", **_TIMEOUT).items

    def _data(self, listing: Any, name: str, keys: tuple[str, ...]) -> dict[str, str]:
        stored = [pair for it in self._named(listing, name) for pair in (it.data or {}).items()]
        return {key: value for key, value in stored if key in keys}

    @contextmanager
    def _api_errors(self) -> Iterator[None]:
        try:
            yield
        except (config.ConfigException, client.ApiException, HTTPError) as error:
            cause = error.reason if isinstance(error, client.ApiException) else error
            raise UserError(
                f"Kubernetes failed: {cause}. Check KUBECONFIG, and that it has admin rights."
            ) from None
