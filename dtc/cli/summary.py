"""What a command says when it is done: lines for people, and the same facts as JSON."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dtc.data.axes import Axis
    from dtc.model.model import Model
    from dtc.output.tables import Written

_PREDICTORS = {"model": "this model", "pilot": "CP baseline", "mean": "overall mean"}
_LABELS_SHOWN = 3


class Summary:
    def __init__(self) -> None:
        self.facts: dict[str, Any] = {}
        self.lines: list[str] = []

    def add(self, heading: str, *lines: str, **facts: Any) -> Summary:
        self.facts |= facts
        self.lines += [f"{'' if at else heading:<10}{line}" for at, line in enumerate(lines)]
        return self

    def show(self, as_json: bool) -> None:
        text = json.dumps(_finite(self.facts), indent=1) if as_json else "\n".join(self.lines)
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding), flush=True)

    def tensor(self, heading: str, axes: Sequence[Axis], value: str, entries: int) -> Summary:
        shape = [axis.size for axis in axes]
        share = f"{100 * entries / math.prod(shape):.3g}%"
        sides = " × ".join(f"{size:,}" for size in shape)
        width = max(len(axis.name) for axis in axes)
        return self.add(
            heading,
            f"{entries:,} observations of {value}, for {sides} cells ({share})",
            *(f"{axis.name:<{width}}  {_reach(axis)}" for axis in axes),
            entries=entries,
            value=value,
            shape=shape,
            modes=[axis.name for axis in axes],
            base=next((axis.base for axis in axes if axis.labels is None), None),
        )

    def fit(self, model: Model, heading: str = "Read") -> Summary:
        """What `model` was fitted to, what was chosen, and how well it did on held-out entries."""
        facts = model.summary
        self.tensor(heading, model.axes, model.value, facts["entries"])
        chosen = [
            f"{name} {_short(value)}"
            for name, value in facts["chosen"].items()
            if value is not None
        ]
        self.add("Fitted", ", ".join([f"{facts['estimator']} estimator", *chosen]), **facts)
        if not (held_out := facts["held_out"]):
            return self.add("Held out", "nothing; dtc evaluate measures the error")
        return self.add(
            "Held out",
            f"{held_out['entries']:,} observations ({held_out['pattern']})",
            f"{'':<14}{'MAE':>11}{'RMSE':>11}",
            *(
                f"{_PREDICTORS.get(name, name):<14}{errors['mae']:>11.4g}{errors['rmse']:>11.4g}"
                for name, errors in held_out["errors"].items()
            ),
        )

    def wrote(self, path: str, table: Written | None = None) -> Summary:
        if table is None:
            return self.add("Wrote", path, output=path)
        contents = f"{table.rows:,} rows of {', '.join(table.columns)}"
        self.add(
            "Wrote", f"{path}: {contents}", output=path, rows=table.rows, columns=table.columns
        )
        if table.formulas:
            self.note("a spreadsheet would run some of this text as formulas; see --spreadsheet")
        return self

    def note(self, text: str) -> Summary:
        return self.add("Note", text, notes=[*self.facts.get("notes", []), text])

    def plan(self, plan: object) -> Summary:
        self.facts["plan"] = str(plan)
        self.lines.append(str(plan))
        return self


def _reach(axis: Axis) -> str:
    if axis.labels is None:
        return f"indices {axis.base} to {axis.base + axis.size - 1}"
    shown = [_printable(str(label)) for label in axis.labels[:_LABELS_SHOWN].to_pylist()]
    return ", ".join(shown) + (", …" if axis.size > _LABELS_SHOWN else "")


def _printable(label: str) -> str:
    return (label if label.isprintable() and "," not in label else repr(label))[:30]


def _short(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_short, value))})"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _finite(facts: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(facts, dict):
        return {name: _finite(value) for name, value in facts.items()}
    if isinstance(facts, list | tuple):
        return list(map(_finite, facts))
    return None if isinstance(facts, float) and not math.isfinite(facts) else facts
