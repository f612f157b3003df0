"""From a formula and a data frame to the arguments of a fit."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
from attrs import evolve

from iv.model.designed import Designed
from iv.model.terms import Terms, named_errors
from iv.model.variables import Variables
from oracles import Array
from saddleplay.tables.columns import as_frame
from saddleplay.tables.table import Table

_FORM = "A formula must have the form y ~ controls + [endogenous ~ instruments]."
_MOVE = (
    "If {} is endogenous, keep it only inside the brackets, before the ~. If it is a control, list"
    " only its interactions there."
)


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
    index, rows = values.index, None
    if used is not None and not used.all():
        if len(used) != len(values):
            raise ValueError(
                f"sample_weight has {len(used)} rows, but the data have {len(values)}."
            )
        values, rows = values[used].copy(), (used.cumsum() - 1).clip(min=0)
    for alias, use in variables.uses.items():
        if use.kind in ("term", "label") and values[alias].dtype == "category":
            values[alias] = values[alias].cat.remove_unused_categories()

    def table(own: list[Any], label: str) -> Table:
        return Terms.learn(own, [], variables, values).table(values, label)

    terms = Terms.learn(roles.endogenous, roles.controls, variables, values)
    terms.check_row_by_row(values)
    X = Designed.of(terms, values[list(terms.variables.uses)], "X")
    tables = {"X": X, "y": table(roles.outcome, "y")}
    outcome = variables.spelled(roles.outcome[0])
    if tables["y"].names != (outcome,):
        raise ValueError(f"The outcome {outcome} must be one numeric column.")
    if roles.endogenous:
        excluded = [term for term in roles.instruments if term not in roles.controls]
        tables["instruments"] = table(excluded or roles.instruments, "instruments")
    if rows is not None:  # each unused row becomes a copy of a used one
        tables = {name: evolve(own.pick(rows), index=index) for name, own in tables.items()}
    return tables, list(terms.names[: terms.leading])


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
    exogenous = [("control", term) for term in roles.controls]
    exogenous += [("instrument", term) for term in roles.instruments]
    regressors = [("endogenous term", term) for term in roles.endogenous]
    checks = [(term, "endogenous", exogenous) for term in roles.endogenous]
    checks += [(term, "outcome", exogenous + regressors) for term in roles.outcome]
    for term, role, others in checks:
        own = variables.among([term]).names
        readers = {name: (kind, t) for kind, t in others for name in variables.among([t]).names}
        if own and set(own) <= set(readers):
            kind, reader = readers[own[0]]
            advice = _MOVE.format(own[0]) if role == "endogenous" else "Remove it."
            raise ValueError(
                f"The {kind} {variables.spelled(reader)} uses the {role} {own[0]}, so it shares"
                f" its noise. {advice}"
            )
