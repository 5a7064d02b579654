"""Certificates for mutual TLS. Whoever can connect to a Dask cluster can run code on it."""

import os
from typing import Any

import dask
from distributed import Security

from dtc.errors import InputError

ROLES = ("client", "scheduler", "worker")

_SETTINGS = "distributed.comm.tls"


def configured(*roles: str) -> Security:
    """The certificates in Dask's configuration, which must be usable in each of `roles`."""
    security = Security()
    for role in roles:
        names = f"{_SETTINGS}.ca-file, .{role}.cert and .{role}.key"
        try:
            context = security.get_connection_args(role)["ssl_context"]
        except OSError as error:
            raise InputError(f"cannot load the files in {names}: {error}") from error
        if context is None:
            raise InputError(f"TLS needs a certificate: set {names} in Dask's configuration")
    return security


def settings_for_run(folder: str) -> dict[str, Any]:
    """Dask settings that require TLS. Unless there is a certificate, one is made in `folder`."""
    settings: dict[str, Any] = {"distributed.comm.require-encryption": True}
    if dask.config.get(f"{_SETTINGS}.ca-file"):
        return settings
    made, file = Security.temporary(), os.path.join(folder, "tls.pem")
    with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
        stream.write(made.tls_worker_key + made.tls_worker_cert)
    names = ["ca-file", *(f"{role}.{part}" for role in ROLES for part in ("cert", "key"))]
    return settings | {f"{_SETTINGS}.{name}": file for name in names}
