"""A real API server and the real operator turn the manifests into pods, which run as processes."""

import json
import os
import secrets
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd
import s3fs
import yaml

from rehearsal.pods import Pod
from rehearsal.sandbox import GATEWAY, REPOSITORY, Host, Process, check, folder, run, until
from rehearsal.tls import certificate
from rehearsal.workload import OPTIONS, SETTINGS, Run, store

_CRDS = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds"


def rehearse() -> None:
    servers = _start()
    hosts = [Host(name) for name in ("runner", "dtc-scheduler", "worker-1", "worker-2")]
    _shared_volume(hosts)
    _object_store(hosts)
    _bad_job(hosts)
    for server in reversed(servers):
        server.kill()
        server.wait()


def _start() -> list[Process]:
    home, token = folder("kubernetes"), secrets.token_hex()
    run("openssl", "genrsa", "-out", key := home / "accounts.key")
    (home / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    api = {
        "etcd-servers": "http://127.0.0.1:2379",
        "bind-address": "127.0.0.1",
        "advertise-address": GATEWAY,
        "cert-dir": home,
        "token-auth-file": home / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-cluster-ip-range": "198.51.100.0/24",
        "service-account-issuer": "https://localhost",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
    }
    servers = [
        Process("etcd", "etcd", "--data-dir", home / "etcd"),
        Process("kube-apiserver", "kube-apiserver", *(f"--{k}={v}" for k, v in api.items())),
    ]
    os.environ["KUBECONFIG"] = str(home / "config")
    server = ["--server=https://127.0.0.1:6443", f"--certificate-authority={home}/apiserver.crt"]
    run("kubectl", "config", "set-cluster", "here", *server)
    run("kubectl", "config", "set-credentials", "admin", f"--token={token}")
    run("kubectl", "config", "set-context", "here", "--cluster=here", "--user=admin")
    run("kubectl", "config", "use-context", "here")
    ready = ["kubectl", "get", "--raw=/readyz"]
    until(lambda: subprocess.run(ready, capture_output=True).stdout == b"ok", "the API server")
    print(run("kube-apiserver", "--version").strip())
    run("kubectl", "create", "-f", str(distribution("dask-kubernetes").locate_file(_CRDS)))
    run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
    operator = ["kopf", "run", "--all-namespaces", "-m", "dask_kubernetes.operator.controller"]
    return [*servers, Process("operator", *operator)]


class Job:
    """One overlay, applied in a namespace of its own with `words` as the command."""

    def __init__(self, name: str, overlay: str, words: list[str], hosts: list[Host]) -> None:
        self.name, self._hosts = name, hosts
        run("kubectl", "create", "namespace", name)
        run("kubectl", "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        self.kubectl("create", "serviceaccount", "default")  # no controller manager runs
        cert, key = certificate(name)
        self.kubectl("create", "secret", "tls", "dtc-tls", f"--cert={cert}", f"--key={key}")
        manifests = shutil.copytree(REPOSITORY / "deploy/kubernetes", folder(name) / "manifests")
        strictly = ["--validate=strict", "--warnings-as-errors", "-k", manifests / overlay]
        self.kubectl("apply", "--dry-run=server", *strictly)  # as shipped
        patches = yaml.safe_load((file := manifests / overlay / "job.yaml").read_text())
        patches[0]["value"] = [*words, "--workers=2"]
        file.write_text(yaml.safe_dump(patches))
        self.kubectl("apply", *strictly)
        until(lambda: len(self.get("deployments,pods")) == 4, "the operator to make the pods")

    def kubectl(self, *words: str | Path) -> str:
        return run("kubectl", "--namespace", self.name, *words)

    def get(self, kinds: str) -> list[dict]:
        return json.loads(self.kubectl("get", kinds, "--output=json"))["items"]

    def pods(self, **settings: str) -> list[Pod]:
        """The runner, the scheduler and the workers, with `settings` in their environments."""
        templates = [each["spec"]["template"] for each in self.get("deployments")]
        templates.sort(key=lambda template: template["metadata"]["labels"]["dask.org/component"])
        for template in templates:  # the API server admits each as a pod
            pod = json.dumps({"apiVersion": "v1", "kind": "Pod"} | template)
            run("kubectl", "-n", self.name, "create", "--dry-run=server", "-f", "-", input=pod)
        sources = self.get("configmaps,secrets")
        return [
            Pod(f"{self.name}-{number}", pod["spec"], host, sources, store().parent, settings)
            for number, (pod, host) in enumerate(
                zip(self.get("pods") + templates, self._hosts, strict=True)
            )
        ]

    def ends(self, phase: str, status: str) -> bool:
        """Report the runner's end as a kubelet does, and see that the operator frees the rest."""
        patch = json.dumps({"status": {"phase": phase}})
        self.kubectl("patch", "pod", "dtc-runner", "--subresource=status", "-p", patch)
        until(lambda: self.get("daskjobs")[0]["status"]["jobStatus"] == status, status, 60)
        return not self.get("daskclusters")


def _shared_volume(hosts: list[Host]) -> None:
    work = Run("volume")
    words = [word.replace(str(store().parent), "/data") for word in work.words]
    job = Job("volume", "volume", words, hosts)
    runner, *cluster = job.pods(**SETTINGS)
    print("ok: Kubernetes: the volume overlay is accepted, and its pods pass `restricted`")
    command = runner.start()  # first, as the operator does
    for pod in cluster:
        pod.start()
    work.await_midway()
    check("Kubernetes: the probes answer", *(pod.passes_probes() for pod in cluster))

    cluster[0].kill()
    cluster[0].start()
    for worker in cluster[1:]:  # each exits with its scheduler, and a kubelet restarts it
        worker.process.wait(timeout=120)
        worker.start()
    check("Kubernetes: with its scheduler killed, the runner resumes", work.carries_on())
    cluster[1].kill()
    check(
        "Kubernetes: with a worker killed too, it gives the local bits",
        command.ends_with(0, "scheduler was lost") and work.matches_local(),
    )
    check("Kubernetes: the operator then deletes the cluster", job.ends("Succeeded", "Successful"))
    for pod in cluster:
        pod.kill()


def _object_store(hosts: list[Host]) -> None:
    endpoint = f"http://{GATEWAY}:5000"
    server = Process("moto", "moto_server", "--host", GATEWAY, "--port", "5000")
    until(lambda: "Running on" in server.log.read_text(), "the S3 server")
    bucket = s3fs.S3FileSystem(key="rehearsal", secret="rehearsal", endpoint_url=endpoint)
    bucket.mkdir("bucket")
    table, local = folder("tables") / "input.parquet", folder("tables") / "local.parquet"
    cells = [(a, b, c, a * b + c) for a in range(20) for b in range(15) for c in range(10)]
    frame = pd.DataFrame(cells, columns=["a", "b", "c", "value"]).astype({"value": float})
    frame.sample(frac=0.5, random_state=0).to_parquet(table)
    bucket.put(str(table), "bucket/input.parquet")
    run("dtc", "complete", table, "-o", local, *OPTIONS)

    words = ["complete", "s3://bucket/input.parquet", "-o", "s3://bucket/out.parquet", *OPTIONS]
    job = Job("s3", "s3", words, hosts)
    keys = {"ACCESS_KEY_ID": "rehearsal", "SECRET_ACCESS_KEY": "rehearsal"}
    keys |= {"ENDPOINT_URL": endpoint}
    literals = (f"--from-literal=AWS_{name}={value}" for name, value in keys.items())
    job.kubectl("create", "secret", "generic", "dtc-s3", *literals)
    pods = job.pods()
    print("ok: Kubernetes: the S3 overlay is accepted, and its pods pass `restricted`")
    command, *_ = (pod.start() for pod in pods)
    check(
        "Kubernetes: on S3, with credentials from the Secret, it gives the local bits",
        command.ends_with(0) and bucket.cat("bucket/out.parquet") == local.read_bytes(),
    )
    for pod in pods:
        pod.kill()
    server.stop()


def _bad_job(hosts: list[Host]) -> None:
    job = Job("bad", "volume", ["fit", "/data/absent.csv", "-o", "/data/model.zarr"], hosts)
    command = job.pods()[0].start()
    check(
        "Kubernetes: a bad job fails once, and the operator deletes its cluster",
        command.ends_with(2, "absent.csv") and command.log.read_text().count("dtc:") == 1,
        job.ends("Failed", "Failed"),
    )
