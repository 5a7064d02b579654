"""Failures that a user can act on. Each message is one line that names the cause."""


class DtcError(Exception):
    """Base of every error that dtc raises on purpose."""


class InputError(DtcError, ValueError):
    """The data or the options are wrong: running again will not help."""


class StorageError(DtcError, OSError):
    """A store, model or checkpoint is damaged, or cannot be read or written."""


class ClusterError(DtcError, RuntimeError):
    """The cluster is unusable or was lost: the same job may succeed later."""
