"""Filling the page's template. Everything but the charts is escaped, so labels stay text."""

import math
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from dtc.model.model import Model
from dtc.report import charts, diagnostics
from dtc.version import VERSION

_COVERAGES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99]
_TABULATED, _USUAL = (0.5, 0.8, 0.9, 0.95, 0.99), 0.9


def render(model: Model) -> str:
    """The page, which needs no other file and runs no script."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": _number, "percent": "{:.1%}".format}
    checks = diagnostics.check_intervals(model, _COVERAGES) if model.tested else []
    return templates.get_template("page.html").render(
        model=model,
        version=VERSION,
        share=100 * model.summary["entries"] / math.prod(model.shape),
        chart=lambda name, *subject: Markup(charts.svg(getattr(charts, name), *subject)),
        worst=lambda mode: _worst(model, mode),
        fewest=diagnostics.FEWEST_IN_A_SLICE,
        checks=checks,
        tabulated=[check for check in checks if check.asked in _TABULATED],
        usual=next((check for check in checks if check.asked == _USUAL), None),
        median=np.median,
        histories=_histories(model),
        slices=[_fixed_labels(model, fixed) for fixed in model.preview["fixed"]],
    )


def _worst(model: Model, mode: int) -> list[tuple]:
    worst = diagnostics.worst_slices(model, mode)
    return list(zip(charts.labels(model.axes[mode], worst.group), *worst[1:], strict=True))


def _histories(model: Model) -> dict[str, dict[str, list]]:
    """Curves whose names agree up to a comma measure the same thing, and share a chart."""
    grouped: dict[str, dict[str, list]] = {}
    for name, points in model.history.items():
        measure, _, which = name.partition(", ")
        if points:
            grouped.setdefault(measure, {})[which] = points
    return grouped


def _fixed_labels(model: Model, fixed: np.ndarray) -> str:
    others = (mode for mode in range(len(fixed)) if mode not in model.preview["modes"])
    return ", ".join(
        f"{model.axes[mode].name} = {charts.labels(model.axes[mode], fixed[[mode]])[0]}"
        for mode in others
    )


def _number(value: Any) -> str:
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
