"""The Kubernetes manifests, against the operator's CRDs and Kubernetes' own schemas."""

import json
import re
import subprocess
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import jsonpatch
import jsonschema
import kubernetes_validate
import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker

from dtc.cli.program import build_parser

DEPLOY = Path(__file__).parents[2] / "deploy"
CRD = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskjob.yaml"
KUBERNETES = "1.34"


def render(folder):
    """The resources and JSON patches of a kustomization, which is all that these use."""

    def read(name):  # through JSON, so that YAML's aliases become copies
        return json.loads(json.dumps(yaml.safe_load((folder / name).read_text())))

    recipe, objects = read("kustomization.yaml"), []
    assert recipe.keys() <= {"apiVersion", "kind", "resources", "patches", "images"}
    for name in recipe["resources"]:
        objects += render(folder / name) if (folder / name).is_dir() else [read(name)]
    for patch in recipe.get("patches", []):
        (target,) = (each for each in objects if each["kind"] == patch["target"]["kind"])
        jsonpatch.apply_patch(target, read(patch["path"]), in_place=True)
    return objects


class Overlay:
    def __init__(self, name):
        self.objects = render(DEPLOY / "kubernetes" / name)
        self.job, self.settings = self.first("DaskJob"), self.first("ConfigMap")["data"]
        self.cluster = self.job["spec"]["cluster"]["spec"]
        parts = self.job["spec"]["job"], self.cluster["scheduler"], self.cluster["worker"]
        self.pods = [part["spec"] for part in parts]
        self.containers = [pod["containers"][0] for pod in self.pods]
        self.runner, self.scheduler, self.worker = self.containers

    def first(self, kind):
        return next(each for each in self.objects if each["kind"] == kind)


@pytest.fixture(scope="module", params=["volume", "s3"])
def overlay(request):
    return Overlay(request.param)


@cache
def job_schema():
    """Closed, since an API server drops the fields that a CRD does not list."""

    def close(schema):
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
        return schema

    text = distribution("dask-kubernetes").locate_file(CRD).read_text()
    (version,) = yaml.load(text, yaml.CSafeLoader)["spec"]["versions"]
    schema = version["schema"]["openAPIV3Schema"]
    schema["properties"] |= {"apiVersion": {}, "kind": {}, "metadata": {}}
    return json.loads(json.dumps(schema), object_hook=close)


def test_every_object_is_valid(overlay):
    jsonschema.Draft4Validator(job_schema()).validate(overlay.job)
    for each in overlay.objects:
        if each is not overlay.job:
            kubernetes_validate.validate(each, KUBERNETES, strict=True)


def test_the_schema_catches_a_misspelt_field():
    overlay = Overlay("base")
    overlay.worker["livenesProbe"] = overlay.worker.pop("livenessProbe")
    with pytest.raises(jsonschema.ValidationError, match="livenesProbe"):
        jsonschema.Draft4Validator(job_schema()).validate(overlay.job)


def test_the_commands_parse_and_agree(overlay):
    assert (
        build_parser().parse_args(overlay.runner["args"]).workers
        == (overlay.cluster["worker"]["replicas"])
    )
    scheduler = dask_scheduler.main.make_context("", list(overlay.scheduler["args"])).params
    service = overlay.cluster["scheduler"]["service"]
    (port,) = service["ports"]
    assert service["type"] == "ClusterIP"
    assert {"name": port["targetPort"], "containerPort": int(scheduler["port"])} in (
        overlay.scheduler["ports"]
    )
    address = (
        f"{scheduler['protocol']}://{overlay.job['metadata']['name']}-scheduler:{port['port']}"
    )
    assert address.startswith("tls://")
    for container in overlay.runner, overlay.worker:
        assert {"name": "DASK_SCHEDULER_ADDRESS", "value": address} in container["env"]


def test_dask_gets_the_containers_limits(overlay):
    given = {"limits.cpu": "3", "limits.memory": "5000000000"}
    values = {
        each["name"]: given[each["valueFrom"]["resourceFieldRef"]["resource"]]
        for each in overlay.worker["env"]
        if "valueFrom" in each
    }
    words = [re.sub(r"\$\((\w+)\)", lambda m: values[m[1]], w) for w in overlay.worker["args"]]
    worker = dask_worker.main.make_context("", words).params
    assert (worker["nthreads"], worker["memory_limit"]) == (3, "5000000000")
    for container in overlay.containers:
        assert container["resources"]["requests"] == container["resources"]["limits"]


def test_probes_ask_the_port_that_dask_serves(overlay):
    for container in overlay.scheduler, overlay.worker:
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in "startupProbe", "livenessProbe":
            port = ports[container[probe]["httpGet"]["port"]]
            assert f"--dashboard-address=:{port}" in container["args"]


def test_pods_run_as_the_images_user_and_have_what_they_read(overlay):
    image = (DEPLOY / "Dockerfile").read_text()
    user = int(re.search(r"^USER (\d+)", image, re.M)[1])
    kernels = re.search(r"NUMBA_CACHE_DIR=(\S+)", image)[1]
    keys = [path for name, path in overlay.settings.items() if "__TLS__" in name]
    for pod, container in zip(overlay.pods, overlay.containers, strict=True):
        assert pod["securityContext"]["runAsUser"] == user != 0
        assert container["securityContext"]["readOnlyRootFilesystem"]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        mounted = {m["mountPath"]: volumes[m["name"]] for m in container["volumeMounts"]}
        assert "emptyDir" in mounted[str(Path(kernels).parent)]
        assert {mounted[str(Path(key).parent)]["secret"]["defaultMode"] for key in keys} == {0o440}
    for field in "volumeMounts", "envFrom":
        assert overlay.runner[field] == overlay.worker[field]


def test_only_the_jobs_own_pods_may_connect(overlay):
    own = {"matchLabels": {"dask.org/cluster-name": overlay.job["metadata"]["name"]}}
    policies = [each["spec"] for each in overlay.objects if each["kind"] == "NetworkPolicy"]
    (policy,) = (each for each in policies if "Ingress" in each["policyTypes"])
    assert (policy["podSelector"], policy["ingress"]) == (own, [{"from": [{"podSelector": own}]}])


@pytest.mark.parametrize(
    ("codes", "attempts", "result"),
    [("0", 1, 0), ("2 0", 1, 2), ("75 75 0", 3, 0), ("75 75 75 75 0", 4, 75)],
)
def test_the_runner_retries_only_a_lost_cluster_and_not_for_ever(program, codes, attempts, result):
    overlay, word = Overlay("base"), 'Ann\'s "data" $(touch pwned).csv'
    assert overlay.pods[0]["restartPolicy"] == "Never"
    program("dtc", f'codes=(_ {codes}); echo "$1" >>calls; exit ${{codes[$(wc -l <calls)]}}')
    assert subprocess.run([*overlay.runner["command"], word]).returncode == result
    assert Path("calls").read_text().splitlines() == [word] * attempts
