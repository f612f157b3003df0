"""The encoding of a function's argument, which a fit keeps for new rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial, reduce
from itertools import compress
from typing import Any

import numpy as np
from attrs import frozen

from oracles import Array
from saddleplay.tables.schema import Schema
from saddleplay.tables.table import Table


@frozen(eq=False)
class Encoder:
    """Turns new rows into the matrix that a fitted function reads."""

    label: str
    schema: Schema
    kept: Array

    @staticmethod
    def learn(
        tables: Sequence[Table], used: Sequence[Array] | Array, absorbable: Array | None = None
    ) -> Encoder:
        """For every column, with the levels on each table's `used` rows."""
        schema = reduce(
            Schema.merged, map(partial(Schema.learn, absorbable=absorbable), tables, used)
        )
        return Encoder(tables[0].label, schema, np.ones(len(schema.origins), bool))

    @staticmethod
    def plain(label: str, width: int, names: tuple[str, ...] | None = None) -> Encoder:
        """For a matrix that is encoded already."""
        return Encoder(label, Schema(names, (None,) * width), np.ones(width, bool))

    def __call__(self, X: Any) -> Array:
        return self.encode(Table.read(X, self.label))

    def encode(self, table: Table, used: Array | None = None) -> Array:
        """The matrix of a table, which must be complete on the `used` rows."""
        return masked_columns(self.schema.encode(table, used), self.kept)

    @property
    def keys(self) -> list[tuple[int, Hashable]]:
        """For each column of the matrix, the position and the name of the table's column."""
        names = self.schema.names or [None] * len(self.schema.levels)
        return [(origin, names[origin]) for origin in self.schema.origins[self.kept].tolist()]

    @property
    def names(self) -> list[str]:
        """A name for each column of the matrix."""
        return list(compress(self.schema.matrix_names, self.kept))


def masked_columns(matrix: Array, mask: Array) -> Array:
    """The columns of the mask, with no copy if that is all of them."""
    return matrix if mask.all() else matrix[:, mask]
