"""OpenSpiel's games, as rules."""

from typing import Any

from games.extensive.nodes import Chance, Decision, Rules


def openspiel_rules(game: Any) -> Rules:
    """Where the players move at once, they take turns unseen."""
    import pyspiel

    game = pyspiel.load_game(game) if isinstance(game, str) else game
    kind, kinds = game.get_type(), pyspiel.GameType
    if game.num_players() != 2:
        raise ValueError(f"{game} has {game.num_players()} players, and a zero-sum game has two.")
    if kind.chance_mode == kinds.ChanceMode.SAMPLED_STOCHASTIC:
        raise ValueError(f"{game} only samples its chance moves, and does not list them.")
    is_open = kind.information == kinds.Information.PERFECT_INFORMATION
    is_simultaneous = kind.dynamics == kinds.Dynamics.SIMULTANEOUS
    has_states = kind.provides_information_state_string
    if not (has_states or (is_open and not is_simultaneous)):
        raise ValueError(f"{game} does not give its information states as strings.")

    def node(state: Any) -> Any:
        player = state.current_player()
        if player >= 0:
            known = state.information_state_string() if has_states else state.history_str()
            return Decision(player, known, state.legal_actions())
        return state.returns() if state.is_terminal() else Chance(dict(state.chance_outcomes()))

    root = (pyspiel.convert_to_turn_based(game) if is_simultaneous else game).new_initial_state()
    return Rules(root, node, lambda state, move: state.child(move), lambda state: state.history())
