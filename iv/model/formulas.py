"""From a formula and a pandas frame to the arguments of a fit."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from iv.model.designed import Designed
from iv.model.factors import is_large_factor, variables_of
from saddleplay.tables.table import Table


def read_formula(formula: str, data: Any) -> tuple[dict[str, Any], list[str]]:
    """X, y and any instruments, by name, and the names of X's endogenous columns."""
    from formulaic import Formula, model_matrix

    def matrix(terms: list[Any]) -> Any:
        part = Formula(terms, _ordering="none")
        try:
            return model_matrix(part, data, context={}, na_action="raise")
        except ValueError as error:
            # Checked only now, since a term may well fill a variable's gaps.
            counts = data.filter(sorted(part.required_variables)).isna().sum()
            if not counts.any():
                raise
            raise ValueError(
                f"{counts.idxmax()} is missing (NaN) in {counts.max()} rows. Drop or fill those"
                " rows."
            ) from error

    outcome, controls, treatments, instruments = _parse(formula)
    factors = [term for term in controls if is_large_factor(term, data)]
    controls, instruments = (
        [t for t in own if t not in factors] for own in (controls, instruments)
    )
    spec = matrix([controls[0], *treatments, *controls[1:]]).model_spec
    names = sorted({*map(str, spec.required_variables), *variables_of(factors)})
    X = Designed.of(spec, factors, data[names], "X")
    _check_row_by_row(X)
    _check_controls(spec, treatments, controls + factors)
    arguments = {"X": X, "y": Table.read(matrix(outcome), "y")}
    if treatments:
        excluded = matrix(instruments).drop(columns="Intercept", errors="ignore")
        arguments["instruments"] = Table.read(excluded, "instruments")
    return arguments, [spec.column_names[k] for term in treatments for k in spec.term_indices[term]]


def _parse(formula: str) -> tuple[list[Any], ...]:
    """The terms of the outcome, of the controls (the intercept first), and of the two sides within
    the brackets."""
    from formulaic import Formula
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags={"twosided", "multistage"})
    parsed = Formula(formula, _parser=parser)
    if not hasattr(parsed, "lhs") or len(stages := getattr(parsed.rhs, "deps", ())) > 1:
        raise ValueError("A formula must have the form y ~ controls + [endogenous ~ instruments].")
    terms = list(parsed.rhs.root if stages else parsed.rhs)
    if "1" not in terms:
        raise ValueError("Every model here has an intercept, so a formula cannot remove it.")
    controls = [term for term in terms if not term.origin]
    bracketed = {factor for term in terms if term.origin for factor in term.factors}
    if any(bracketed & set(term.factors) for term in controls):
        raise ValueError("Write an interaction with an endogenous column inside the brackets.")
    treatments, instruments = (stages[0].lhs, stages[0].rhs) if stages else ((), ())
    return list(parsed.lhs), controls, list(treatments), list(instruments)


def _check_row_by_row(X: Designed) -> None:
    few = np.arange(min(len(X), 3))
    for name, own, alone in zip(X.names or (), X.columns, X.pick(few).columns, strict=True):
        same = (
            np.array_equal
            if own.dtype == object
            else partial(np.allclose, rtol=1e-9, atol=1e-12, equal_nan=True)
        )
        if not same(own[few], alone):
            raise ValueError(
                f"The term {name} depends on other rows, so it would change with the data. Use"
                " center() or scale(), or compute the column beforehand."
            )


def _check_controls(spec: Any, treatments: list[Any], controls: list[Any]) -> None:
    """A control that is computed from an endogenous variable would instrument it."""
    endogenous = {
        name
        for term in treatments
        if len(own := spec.term_variables[term] & spec.required_variables) == 1
        for name in own
    }
    for term in controls:
        if shared := endogenous & (spec.term_variables.get(term) or variables_of([term])):
            raise ValueError(
                f"The control {term} uses the endogenous {min(shared)}. Move it inside the"
                " brackets."
            )
