"""Installs tools into one folder, and runs a script in namespaces that vanish when it ends.

The sandbox has no route out, and the kernel ends every process in it with the script.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
GATEWAY = "192.0.2.1"  # the sandbox's own address, on the bridge that joins its hosts

Word = str | Path
_FOLDER = "DTC_REHEARSAL_FOLDER"


def enter(
    parser: argparse.ArgumentParser, install: Callable[[argparse.Namespace, Path], None]
) -> argparse.Namespace:
    """Start this script again inside the sandbox. Returns only there."""
    parser.add_argument("--tools", type=Path, help="keep what is installed here, for another run")
    parser.add_argument("--logs", type=Path, help="copy the logs here")
    args = parser.parse_args()
    if _FOLDER in os.environ:
        _furnish()
        return args
    if os.geteuid() != 0:
        parser.error("making namespaces needs root")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="dtc-") as name:
        folder = Path(name)
        tools = (args.tools or folder / "tools").resolve()
        for path in tools, folder / "logs", folder / "tmp":
            path.mkdir(parents=True, exist_ok=True)
        (folder / "installed").symlink_to(tools)
        install(args, tools)
        environment = {
            _FOLDER: name,
            "PATH": f"{tools}/venv/bin:{tools}/conda/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": name,
            "TMPDIR": f"{name}/tmp",
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
        }
        unshare = ["unshare", "--net", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
        reaper = ["bash", "-c", '"$@"; exit', "init"]  # a first process must collect orphans
        script = [f"{tools}/venv/bin/python", *sys.argv]
        code = subprocess.run([*unshare, *reaper, *script], env=environment).returncode
        if args.logs:
            run("cp", "-rT", folder / "logs", args.logs)
    sys.exit(code)


def install_dtc(tools: Path, extras: str = "", *packages: str) -> None:
    """Install the last commit, so that edits made meanwhile cannot spoil a resumed run."""
    commit = run("git", "-C", REPOSITORY, "rev-parse", "--short", "HEAD").strip()
    print("installing dtc at", commit, flush=True)
    archive, programs = tools / f"commit_{commit}.tar.gz", tools / "venv/bin"
    if not archive.exists():
        run("git", "-C", REPOSITORY, "archive", "--prefix=dtc/", "-o", archive, commit)
    run(sys.executable, "-m", "venv", tools / "venv")
    run(programs / "pip", "install", "uv")  # pip can take hours to reconcile s3fs with moto
    wanted = [f"dtc[{extras}] @ {archive.as_uri()}", *packages]
    run(programs / "uv", "pip", "install", "--no-cache", "--python", programs / "python", *wanted)


def install_debian(tools: Path, *packages: str) -> None:
    """Unpack packages where only the sandbox sees them, so that no service starts."""
    if (done := tools / "+".join(packages)).exists():
        return
    (archives := tools / "debs").joinpath("partial").mkdir(parents=True, exist_ok=True)
    run("apt-get", "update")
    how = ["--yes", "--download-only", "--reinstall", "--no-install-recommends"]
    run("apt-get", "install", *how, "-o", f"Dir::Cache::archives={archives}", *packages)
    for archive in archives.glob("*.deb"):
        run("dpkg", "--extract", archive, tools / "debian")
    done.touch()


def folder(*parts: str) -> Path:
    path = Path(os.environ[_FOLDER], *parts)
    path.mkdir(parents=True, exist_ok=True)
    return path


def _furnish() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    if (unpacked := folder("installed").resolve() / "debian").exists():
        run("mount", "-t", "overlay", "overlay", "-o", f"lowerdir={unpacked}/usr:/usr", "/usr")
        os.environ["PATH"] += f":{unpacked}/bin"
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    hosts = folder() / "hosts"
    hosts.write_text(f"127.0.0.1 localhost\n{GATEWAY} node\n")
    run("mount", "--bind", hosts, "/etc/hosts")
    run("hostname", "node")
    run("ip", "link", "add", "name", "bridge0", "type", "bridge")
    # A fixed address, as a bridge otherwise takes that of whichever host has the lowest.
    run("ip", "link", "set", "bridge0", "address", "02:00:00:00:00:01")
    _connect([], "bridge0", GATEWAY)


def _connect(prefix: Sequence[str], device: str, address: str) -> None:
    run(*prefix, "ip", "address", "add", f"{address}/24", "dev", device)
    for link in "lo", device:
        run(*prefix, "ip", "link", "set", link, "up")
    run(*prefix, "ip", "route", "add", "default", "dev", device)


class Host:
    """A network namespace on the bridge, known to the others by `name`."""

    def __init__(self, name: str) -> None:
        hosts = folder() / "hosts"
        number = len(hosts.read_text().splitlines())
        self.address, self._cable = f"192.0.2.{number}", f"cable{number}"
        self.prefix = ["nsenter", f"--net=/run/netns/{self._cable}"]
        with hosts.open("a") as stream:
            print(self.address, name, file=stream)
        run("ip", "netns", "add", self._cable)
        peer = ["peer", "name", "eth0", "netns", self._cable]
        run("ip", "link", "add", "name", self._cable, "type", "veth", *peer)
        run("ip", "link", "set", self._cable, "master", "bridge0", "up")
        _connect(self.prefix, "eth0", self.address)

    def cut_off(self) -> None:
        """Its packets vanish from now on. No connection is told."""
        run("ip", "link", "set", self._cable, "nomaster")


def run(*command: Word, **how) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **how)
    if done.returncode:
        sys.exit(f"FAILED: {' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


class Process(subprocess.Popen):
    """A program in the background, with a log."""

    def __init__(self, name: str, *command: Word, env: dict[str, str] | None = None, **how) -> None:
        self.log = folder("logs") / f"{name}.log"
        with self.log.open("w") as log:
            environment = os.environ | (env or {})
            super().__init__(command, stdout=log, stderr=log, env=environment, **how)

    def ends_with(self, code: int, saying: str = "") -> bool:
        found, said = self.wait(timeout=900), self.log.read_text()
        if found == code and saying in said:
            return True
        print(f"{self.log.stem} ended with {found}:\n{said[-3000:]}")
        return False

    def stop(self) -> None:
        self.terminate()
        self.wait(timeout=60)


def until(condition: Callable[[], object], what: str, seconds: float = 300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: waited {seconds:g} s for {what}")
        time.sleep(0.2)
    return found


def check(claim: str, *evidence: object) -> None:
    if not all(evidence):
        sys.exit(f"FAILED: {claim} {[bool(each) for each in evidence]}")
    print("ok:", claim)
