"""A TLS cluster serves the holder of its certificate, and nobody else."""

import socket
import ssl
from pathlib import Path

from rehearsal.sandbox import Process, check, folder, run, until
from rehearsal.workload import Run


def certificate(name: str) -> tuple[Path, Path]:
    """A certificate and its key, made as the manual says."""
    cert, key = folder(name) / "tls.crt", folder(name) / "tls.key"
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    run("openssl", "req", "-x509", *curve, "-subj", f"/CN={name}", "-keyout", key, "-out", cert)
    return cert, key


def environment(authority: Path, cert: Path, key: Path) -> dict[str, str]:
    files = {"CA_FILE": authority}
    for role in "CLIENT", "SCHEDULER", "WORKER":
        files |= {f"{role}__CERT": cert, f"{role}__KEY": key}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(file) for name, file in files.items()}


def demands_certificate(host: str, port: int) -> bool:
    """Whether a server speaks TLS, and then drops a client that shows no certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection((host, port), timeout=30)) as stream:
        try:
            return not stream.recv(1)  # Dask greets those that it accepts
        except (ssl.SSLError, ConnectionResetError):
            return True


def rehearse() -> None:
    ours, theirs = certificate("ours"), certificate("theirs")
    member, address = environment(ours[0], *ours), "tls://127.0.0.1:8786"
    where = ["--host", "127.0.0.1", "--protocol", "tls", "--dashboard-address", "127.0.0.1:0"]
    scheduler = Process("tls-scheduler", "dask", "scheduler", *where, env=member)
    worker = Process("tls-worker", "dask", "worker", address, *where, env=member)
    until(lambda: "Registered to" in worker.log.read_text(), "the worker")
    job = Run("tls")

    def client(name: str, address: str, env: dict[str, str]) -> Process:
        env = env | {"DASK_SCHEDULER_ADDRESS": address}
        return Process(f"tls-{name}", "dtc", *job.words, "--wait=5s", env=env)

    check("TLS: a client with no certificate is dropped", demands_certificate("127.0.0.1", 8786))
    check(
        "TLS: dtc without a certificate says what to set",
        client("none", address, {}).ends_with(2, "TLS needs a certificate"),
    )
    check(
        "TLS: dtc over plain TCP is refused",
        client("plain", "tcp://127.0.0.1:8786", {}).ends_with(75, "may require tls://"),
    )
    check(
        "TLS: dtc with another authority's certificate is refused",
        client("stranger", address, environment(ours[0], *theirs)).ends_with(2, "one authority"),
        "Receive client connection" not in scheduler.log.read_text(),
    )
    check(
        "TLS: dtc with the certificate gives the local bits",
        client("member", address, member).ends_with(0) and job.matches_local(),
        "Receive client connection" in scheduler.log.read_text(),
    )
    worker.stop()
    scheduler.stop()
