"""A real kube-apiserver on etcd. It validates, admits and authorises, but runs no pods."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.infra.processes import answers, clean_environment, free_port, output_of, running, tool


@dataclass
class Cluster:
    env: dict[str, str]

    def attempt(self, *arguments, **options):
        command = [tool("kubectl"), *arguments]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, **options)

    def kubectl(self, *arguments, **options):
        return output_of(tool("kubectl"), *arguments, env=self.env, **options)

    def get(self, kinds, namespace):
        return json.loads(self.kubectl("get", kinds, "-n", namespace, "-o", "json"))["items"]


@contextmanager
def start_cluster(folder):
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex(16)
    url = f"https://127.0.0.1:{port}"
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    output_of(tool("openssl"), "genrsa", "-out", folder / "accounts.key", "2048")
    etcd = {
        "data-dir": "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
    }
    api = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "cert-dir": "certs",
        "token-auth-file": "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
        "service-account-issuer": url,
        "service-cluster-ip-range": "10.96.0.0/24",
    }
    cluster = _client(folder, url, token)
    with (
        _serve("etcd", etcd, folder, lambda: answers(f"{store}/health")),
        _serve("kube-apiserver", api, folder, lambda: _is_ready(cluster)),
    ):
        yield cluster


def _serve(program, options, folder, ready):
    command = [tool(program), *(f"--{name}={value}" for name, value in options.items())]
    log = folder / f"{program}.log"
    return running(command, ready=ready, log=log, env=clean_environment(), cwd=folder)


def _is_ready(cluster):
    return cluster.attempt("get", "--raw=/readyz").returncode == 0


def _client(folder, url, token):
    server = {"server": url, "certificate-authority": str(folder / "certs/apiserver.crt")}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    path = f"{Path(tool('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
    return Cluster({"PATH": path, "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")})
