"""A pod's own command as a local process: with its user, variables, volumes and read-only root."""

import base64
import re
import sys
from pathlib import Path
from urllib.request import urlopen

from dask.utils import parse_bytes

from rehearsal.sandbox import REPOSITORY, Host, Process, folder


class Pod:
    def __init__(
        self,
        name: str,
        spec: dict,
        host: Host,
        sources: list[dict],
        claim: Path,
        settings: dict[str, str],
    ) -> None:
        """`sources` are the namespace's ConfigMaps and Secrets. `claim` stands for its volume."""
        self._name, self._spec, self._host, self._starts = name, spec, host, 0
        (self._container,) = spec["containers"]
        self._sources = {each["metadata"]["name"]: _contents(each) for each in sources}
        self._claim, self._settings = claim, settings

    def start(self) -> Process:
        variables = self._variables()
        command = [
            re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], word)
            for word in self._container["command"] + self._container["args"]
        ]
        user = self._spec["securityContext"]
        bwrap: list[str | Path] = ["bwrap", "--unshare-user", "--unshare-pid", "--die-with-parent"]
        bwrap += ["--uid", str(user["runAsUser"]), "--gid", str(user["runAsGroup"]), "--clearenv"]
        for name, value in variables.items():
            bwrap += ["--setenv", name, value]
        bwrap += self._mounts()
        for path in "/usr", "/bin", "/lib", "/lib64", "/etc", sys.base_prefix, sys.prefix:
            bwrap += ["--ro-bind-try", path, path]
        bwrap += ["--proc", "/proc", "--dev", "/dev", "--remount-ro", "/", "--chdir", "/tmp"]
        self._starts += 1
        log = f"pod-{self._name}-{self._container['name']}-{self._starts}"
        self.process = Process(log, *self._host.prefix, *bwrap, *command)
        return self.process

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def passes_probes(self) -> bool:
        ports = {port["name"]: port["containerPort"] for port in self._container["ports"]}
        probes = [value["httpGet"] for key, value in self._container.items() if "Probe" in key]
        urls = [f"http://{self._host.address}:{ports[p['port']]}{p['path']}" for p in probes]
        return bool(urls) and all(urlopen(url, timeout=20).status == 200 for url in urls)

    def _variables(self) -> dict[str, str]:
        image = (REPOSITORY / "deploy/Dockerfile").read_text().partition("\nENV ")[2]
        variables = dict(re.findall(r"(\w+)=(\S+)", image))
        variables["PATH"] = f"{sys.prefix}/bin:/usr/bin:/bin"
        for source in self._container["envFrom"]:
            (reference,) = source.values()
            variables |= self._sources[reference["name"]]
        for variable in self._container.get("env", []):
            value = variable.get("value")
            if value is None:
                kind, resource = variable["valueFrom"]["resourceFieldRef"]["resource"].split(".")
                value = str(parse_bytes(self._container["resources"][kind][resource]))
            variables[variable["name"]] = value
        return variables | self._settings

    def _mounts(self) -> list[str | Path]:
        volumes, words = {volume["name"]: volume for volume in self._spec["volumes"]}, []
        for mount in self._container["volumeMounts"]:
            volume, source = volumes[mount["name"]], folder("pods", self._name, mount["name"])
            if "persistentVolumeClaim" in volume:
                source = self._claim
            elif "secret" in volume:
                for name, text in self._sources[volume["secret"]["secretName"]].items():
                    (source / name).write_text(text)
            how = "--ro-bind" if mount.get("readOnly") else "--bind"
            words += [how, source, mount["mountPath"]]
        return words


def _contents(source: dict) -> dict[str, str]:
    data = source.get("data", {})
    if source["kind"] == "Secret":
        return {name: base64.b64decode(text).decode() for name, text in data.items()}
    return data
