import numpy as np
import pandas as pd
import pytest

from games import Chance, Decision, ExtensiveGame, solve_extensive, solve_matrix

A = np.random.default_rng(0).normal(size=(4, 5))


def at_once(history, payoff=lambda i, j: A[i, j]):
    if len(history) < 2:
        return Decision(len(history), "blind", range(A.shape[len(history)]))
    return payoff(*history)


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_hidden_moves_are_a_matrix_game_in_any_units(scale):
    tree = ExtensiveGame.from_rules(lambda past: at_once(past, lambda i, j: scale * A[i, j]))
    result, matrix = solve_extensive(tree, 1e-6 * scale), solve_matrix(-A)
    assert result.value / scale == pytest.approx(-matrix.value, abs=1e-6)
    assert list(result.policies[1]["blind"].values()) == pytest.approx(matrix.y, abs=1e-5)


def test_payoffs_may_sum_to_a_constant():
    tree = ExtensiveGame.from_rules(lambda past: at_once(past, lambda i, j: (A[i, j], 7 - A[i, j])))
    assert solve_extensive(tree).value == pytest.approx(-solve_matrix(-A).value, abs=1e-6)


def test_actions_are_matched_by_name_and_forced_moves_are_certain():
    def rules(history):
        match history:
            case ():
                return Chance(pd.Series({"left": 0.25, "right": 0.75, "never": 0}))
            case (side,):
                return Decision(0, "pick", ["a", "b"] if side == "left" else ["b", "a"])
            case (_, _):
                return Decision(1, "nod", ["only"])
        return {"a": 1, "b": 2}[history[1]] * (history[0] == "left")

    tree = ExtensiveGame.from_rules(rules)
    result = solve_extensive(tree)
    assert result.policies == ({"pick": {"a": 0, "b": 1}}, {"nod": {"only": 1}})
    assert result.value == 0.5
    assert tree.evaluate([{"pick": {"a": 1}}, result.policies[1]]) == (0.25, 0.5, 0.25)
    with pytest.raises(ValueError, match="At 'nod'"):
        tree.evaluate([result.policies[0], {}])


@pytest.mark.parametrize("payoff", [0, 3])
def test_a_game_with_no_moves(payoff):
    assert solve_extensive(ExtensiveGame.from_rules(lambda _: payoff)).value == payoff


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (lambda h: Decision(0, len(h), "ab") if len(h) < 2 else 1, "imperfect recall"),
        (lambda h: at_once(h, lambda i, j: (i, j)), "not zero-sum"),
        (lambda h: at_once(h, lambda i, j: np.nan), "payoff is nan"),
        (lambda h: at_once(h, lambda i, j: None), "but gave None"),
        (lambda h: 1 if h else Chance({"a": 0.5, "b": 0.4}), "sum to 0.9"),
        (lambda h: 1 if h else Decision(2, "", "ab"), "players are 0 and 1"),
        (lambda h: 1 if h else Decision(0, "", "aa"), "distinct actions"),
        (
            lambda h: 1 if h[1:] else Decision(0, "", range(h[0])) if h else Chance([2, 3]),
            "has the actions",
        ),
        (lambda h: Chance("a"), "Does it end"),
        (lambda h: Chance(range(10)) if len(h) < 9 else 1, "the game has about 9e.08"),
    ],
)
def test_bad_rules_name_the_cause(rules, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        ExtensiveGame.from_rules(rules)
