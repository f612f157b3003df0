"""Kuhn poker from its rules: three cards, an ante of one, and one bet of one."""

from itertools import permutations

from games import Chance, Decision, ExtensiveGame, solve_extensive


def rules(history):
    if not history:
        return Chance(permutations("JQK", 2))
    cards, bets, player = history[0], "".join(history[1:]), (len(history) - 1) % 2
    if bets in ("bp", "pbp"):  # the last player folded
        return 1 if player == 0 else -1
    if bets in ("pp", "bb", "pbb"):
        return (1 + ("b" in bets)) * (1 if "JQK".index(cards[0]) > "JQK".index(cards[1]) else -1)
    return Decision(player, cards[player] + bets, "pb")


result = solve_extensive(ExtensiveGame.from_rules(rules))
print(result.value, result.policies[1]["Jp"])  # −1/18, and a bluff one time in three
