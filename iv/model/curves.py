"""Fitted functions in the user's own units."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from iv.model.encoder import Encoder
from iv.model.fixed_effects import effects_at
from oracles import Array, Function
from oracles.actions import Mixture
from saddleplay.tables.table import Table

_MOST_LISTED = 6


class Choice(NamedTuple):
    """A term that the data chose for a function, and its effective degrees of freedom."""

    function: str
    kind: str
    columns: tuple[str, ...]
    degrees_of_freedom: float


def terms_table(choices: Sequence[Choice]) -> dict[str, Any]:
    """The columns of a summary, with each function's plain lines in one row."""
    rows = []
    for function in dict.fromkeys(each.function for each in choices):
        own = [each for each in choices if each.function == function]
        lines = [each for each in own if each.kind == "line"]
        columns = [name for each in lines for name in each.columns]
        if len(columns) > _MOST_LISTED:
            columns[_MOST_LISTED - 1 :] = [f"and {len(columns) - _MOST_LISTED + 1:,} more"]
        total = sum(each.degrees_of_freedom for each in lines)
        rows += [Choice(function, "line", tuple(columns), total)] * bool(lines)
        rows += [each for each in own if each not in lines]
    return {
        "function": [each.function for each in rows],
        "term": [each.kind for each in rows],
        "columns": [", ".join(each.columns) for each in rows],
        "degrees of freedom": [round(each.degrees_of_freedom, 1) for each in rows],
    }


@frozen(eq=False)
class Line(Function):
    """X ↦ intercept + X @ slopes."""

    intercept: float
    slopes: Array | None = None

    def predict(self, X: Array) -> Array:
        if self.slopes is None:
            return np.full(len(X), self.intercept)
        return X @ self.slopes + self.intercept


@frozen(eq=False)
class Curve(Function):
    """A call takes the user's rows, and gives the whole function. `predict` takes encoded rows, and
    gives line + scale·departure, which is what the game played for.

    The whole function adds what was partialled out: a function of the `controls` (a mask), and a
    table of `fixed_effects` for each absorbed factor. Those saw every row, so a fold leaves them
    out. That function is the controls' predictions times their `loadings`.
    """

    name: str
    encoder: Encoder
    line: Line
    scale: float
    departure: Function
    controls: Array | None = None
    of_controls: Function = field(factory=Mixture)
    fixed_effects: Sequence[Array] = ()
    loadings: Array | None = None

    def predict(self, X: Array) -> Array:
        return self.line.predict(X) + self.scale * self.departure.predict(X)

    def whole(self, X: Array, levels: Array | None = None) -> Array:
        """On encoded rows, with the fixed effects if their `levels` are given."""
        values = self.predict(X)
        if self.controls is not None:
            values += self.of_controls.predict(X[:, self.controls])
        return values if levels is None else values + effects_at(self.fixed_effects, levels)

    def __call__(self, X: Any) -> Array:
        table, schema = Table.read(X, self.encoder.label), self.encoder.schema
        return self.whole(
            self.encoder.encode(table), schema.codes(table) if schema.absorbed else None
        )
