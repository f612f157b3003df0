"""From a formula and a data frame to the arguments of a fit."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from iv.model.designed import Designed
from iv.model.terms import Terms, named_errors
from iv.model.variables import Variables
from oracles import Array
from saddleplay.tables.columns import as_frame

_FORM = "A formula must have the form y ~ controls + [endogenous ~ instruments]."


class Roles(NamedTuple):
    """formulaic's terms for each part of a formula, without any intercept."""

    outcome: list[Any]
    controls: list[Any]
    endogenous: list[Any]
    instruments: list[Any]


def read_formula(formula: str, data: Any, used: Array | None) -> tuple[dict[str, Any], list[str]]:
    """X, y and any instruments, by name, and the names of X's endogenous columns. Rows outside the
    mask `used` are never read."""
    if not isinstance(frame := as_frame(data, "data"), nw.DataFrame):
        raise TypeError(f"data must be a data frame, but is a {type(data).__name__}.")
    variables, aliased = Variables.in_formula(formula, frame.columns)
    with named_errors(variables):
        roles = _parse(aliased)
    _check_roles(roles, variables)
    values = variables.read(data)
    if used is not None:
        if len(used) != len(values):
            raise ValueError(
                f"sample_weight has {len(used)} rows, but the data have {len(values)}."
            )
        index = values.index
        values = values.iloc[np.where(used, np.arange(len(used)), used.argmax())].set_axis(index)
    for name in values.select_dtypes("category"):
        values[name] = values[name].cat.remove_unused_categories()
    fitted = values if used is None else values[used]

    terms = Terms.learn(roles.endogenous, roles.controls, variables, fitted)
    terms.check_row_by_row(fitted)
    outcome = Terms.learn(roles.outcome, [], variables, fitted).table(values, "y")
    if len(outcome.columns) != 1 or any(
        values[a].dtype == "category" for a in values if a in roles.outcome
    ):
        raise ValueError(
            f"The outcome {variables.spelled(roles.outcome[0])} must be one numeric column."
        )
    arguments = {"X": Designed.of(terms, values[list(terms.variables.uses)], "X"), "y": outcome}
    if roles.endogenous:
        own = [
            term for term in roles.instruments if term not in roles.controls
        ] or roles.instruments
        arguments["instruments"] = Terms.learn(own, [], variables, fitted).table(
            values, "instruments"
        )
    return arguments, [terms.names[k] for k in range(terms.leading)]


def _parse(formula: str) -> Roles:
    from formulaic import Formula

    def terms(text: str) -> list[Any]:
        if not text.strip():
            raise ValueError(_FORM)
        return list(Formula(text))

    outside = _outside_brackets(formula)
    if "|" in outside or outside.count("~") != 1:
        raise ValueError(f"{_FORM} Write fixed effects as controls, such as C(unit).")
    middle = outside.index("~")
    left, right, stages = formula[:middle], formula[middle + 1 :], []
    for match in reversed(list(re.finditer(r"(?<![\w)\]])\[_*\]", outside[middle + 1 :]))):
        before, after = right[: match.start()].strip(), right[match.end() :].strip()
        if not ((not before or before.endswith("+")) and (not after or after[0] in "+-")):
            raise ValueError("Write an interaction with an endogenous column inside the brackets.")
        stages.append(right[match.start() + 1 : match.end() - 1])
        right = f"{before} 1 {after}"
    if len(stages) > 1 or any(_outside_brackets(each).count("~") != 1 for each in stages):
        raise ValueError(_FORM)
    controls = terms(right)
    if "1" not in controls or re.search(r"(^|\+)\s*0\s*(\+|$)|-\s*1\b", _outside_brackets(right)):
        raise ValueError("Every model here has an intercept, so a formula cannot remove it.")
    sides: tuple[list[Any], list[Any]] = [], []
    for each in stages:
        middle = _outside_brackets(each).index("~")
        sides = terms(each[:middle]), terms(each[middle + 1 :])
    roles = Roles(*([t for t in own if t != "1"] for own in (terms(left), controls, *sides)))
    if not roles.outcome or (stages and not (roles.endogenous and roles.instruments)):
        raise ValueError(_FORM)
    return roles


def _outside_brackets(text: str) -> str:
    """With whatever is inside brackets or quotes blanked out."""
    text = re.sub(r"""'[^']*'|"[^"]*\"""", lambda match: "_" * len(match[0]), text)
    depth, kept = 0, []
    for character in text:
        depth -= character in ")]}"
        kept.append("_" if depth else character)
        depth += character in "([{"
    return "".join(kept)


def _check_roles(roles: Roles, variables: Variables) -> None:
    """An endogenous term needs a variable that no control or instrument reads, and the outcome one
    that nothing else does. The others may be shared, as w is in `w + [x + x:w ~ z + z:w]`."""
    exogenous = [("control", t) for t in roles.controls] + [
        ("instrument", t) for t in roles.instruments
    ]
    regressors = [("endogenous term", term) for term in roles.endogenous]
    checks = [(term, "endogenous", exogenous) for term in roles.endogenous]
    checks += [(term, "outcome", exogenous + regressors) for term in roles.outcome]
    for term, role, others in checks:
        own = variables.among([term]).names
        readers = {name: (kind, t) for kind, t in others for name in variables.among([t]).names}
        if own and set(own) <= set(readers):
            kind, reader = readers[own[0]]
            inside = role == "endogenous" and kind == "control"
            raise ValueError(
                f"The {kind} {variables.spelled(reader)} uses the {role} {own[0]}, so it shares"
                f" its noise. {'Keep it only inside the brackets' if inside else 'Remove it'}."
            )
