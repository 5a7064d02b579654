"""Deferred calls, and the handles by which a job refers to their results."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class _Input:
    position: int


@dataclass(frozen=True)
class Call:
    """A function and its arguments, some of which are other tasks' results.

    Dask sees it as one opaque callable, and so never searches the arguments for keys.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self, *inputs: Any) -> Any:
        return self.function(*replace(self.arguments, _Input, lambda slot: inputs[slot.position]))


@dataclass(eq=False)
class Node:
    number: int
    call: Call | None  # None once it has run
    inputs: list["Node"] = field(default_factory=list)
    result: Any = None  # the value, or on a cluster its future
    home: float | None = None  # from 0 to 1 along the list of workers: where it prefers to run
    transient: bool = False  # cheaper to make again than to keep in a checkpoint
    urgent: bool = False  # it frees memory, so it goes before tasks that fill it


class Ref:
    """A task's result. It is kept, wherever it is, for as long as this handle lives."""

    __slots__ = ("__weakref__", "node")

    def __init__(self, node: Node) -> None:
        self.node = node


def bind(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Call, list[Node]]:
    inputs: list[Node] = []

    def slot(ref: Ref) -> _Input:
        inputs.append(ref.node)
        return _Input(len(inputs) - 1)

    return Call(function, replace(arguments, Ref, slot)), inputs


def replace(value: Any, kind: type, by: Callable[[Any], Any]) -> Any:
    """`value`, with `by` applied to each `kind` within its lists, tuples and dicts."""
    if isinstance(value, kind):
        return by(value)
    if isinstance(value, dict):
        return {key: replace(item, kind, by) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [replace(item, kind, by) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def waiting(targets: Iterable[Node]) -> list[Node]:
    """The nodes that must run to give `targets`, each after its inputs."""
    found: dict[int, Node] = {}
    unvisited = list(targets)
    while unvisited:
        node = unvisited.pop()
        if node.call is not None and node.number not in found:
            found[node.number] = node
            unvisited += node.inputs
    return [found[number] for number in sorted(found)]
