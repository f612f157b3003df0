"""The arguments of `fit`, as a chain of equations."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import frozen

from iv.equation import Equation
from iv.moments import Moment
from oracles import Array
from oracles.tables import Table, check_aligned, read_weights


@frozen(eq=False)
class Problem:
    """E[outcome − g₁ | instruments₁] = 0, then E[g₁ − g₂ | instruments₂] = 0, and so on.

    Rows of zero weight are not part of it.
    """

    outcome: Array
    equations: tuple[Equation, ...]

    @staticmethod
    def single(X: Any, y: Any, instruments: Any, sample_weight: Any, endogenous: Any) -> Problem:
        """One equation."""
        tables, weights = _read(sample_weight, {"X": X, "y": y}, {"instruments": instruments})
        equation = Equation.build(
            tables["X"], tables.get("instruments"), endogenous, weights, weights
        )
        return Problem(tables["y"].vector(), (equation,))

    @staticmethod
    def nested(
        required: dict[str, Any],
        optional: dict[str, Any],
        sample_weight: Any,
        subsets: Any,
        endogenous: tuple[Any, Any],
        everywhere: bool,
    ) -> Problem:
        """The bridge's equation and then X's. `everywhere` reads both functions on all rows."""
        if subsets is not None and len(subsets) != 2:
            raise ValueError("subsets must be two boolean masks, (p, q).")
        masks = {} if subsets is None else {"subsets[0]": subsets[0], "subsets[1]": subsets[1]}
        tables, weights = _read(sample_weight, required | masks, optional)
        p, q = [_mask(tables[name]) for name in masks] or [np.ones(len(weights), bool)] * 2

        def over(rows: Array) -> Array:
            return weights * rows / (weights @ rows)

        bridge = Equation.build(
            tables["bridge"],
            tables.get("bridge_instruments"),
            endogenous[0],
            over(p),
            over(p | q | everywhere),
            "bridge_",
        )
        final = Equation.build(
            tables["X"], tables.get("instruments"), endogenous[1], over(q), over(q | everywhere)
        )
        return Problem(tables["y"].vector(p), (bridge, final))

    def moments(self, level: float, scale: float) -> tuple[Moment, ...]:
        """The moments on the unknowns (gⱼ − level) / scale."""
        count = len(self.equations)
        signs = (np.eye(count, k=-1) - np.eye(count)).tolist()
        outcomes = [(self.outcome - level) / scale, *np.zeros((count - 1, len(self.outcome)))]
        return tuple(
            Moment(outcomes[m], tuple(signs[m]), e.weights) for m, e in enumerate(self.equations)
        )

    @property
    def mean(self) -> float:
        """The outcome's weighted mean."""
        return float(self.equations[0].weights @ self.outcome)

    @property
    def spread(self) -> float:
        """The outcome's weighted standard deviation, or its size if it is constant."""
        if not np.ptp(self.outcome):
            return abs(self.mean) or 1.0
        return float(self.equations[0].weights @ (self.outcome - self.mean) ** 2) ** 0.5


def _read(
    sample_weight: Any, required: dict[str, Any], optional: dict[str, Any]
) -> tuple[dict[str, Table], Array]:
    optional = optional | {"sample_weight": sample_weight}
    given = required | {name: data for name, data in optional.items() if data is not None}
    tables = {name: Table.read(data, name) for name, data in given.items()}
    check_aligned(*tables.values())
    rows = len(tables["X"])
    weights = np.ones(rows) if sample_weight is None else read_weights(tables["sample_weight"])
    counted = weights > 0
    return {name: table.take(counted) for name, table in tables.items()}, weights[
        counted
    ] / weights.sum()


def _mask(table: Table) -> Array:
    values = table.vector()
    if not np.isin(values, (0, 1)).all():
        raise ValueError(f"{table.label} must be a boolean mask with one entry per row.")
    if not values.any():
        raise ValueError(f"{table.label} selects no rows of positive weight.")
    return values > 0
