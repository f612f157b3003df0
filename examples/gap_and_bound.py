"""The gap of three pairings on one matrix game, beside the bound that their regrets give."""

import matplotlib.pyplot as plt
import numpy as np

from games import BilinearLoss, ZeroSumGame
from oracles import Simplex
from players import AdaHedge, BestResponse, Hedge, Move, RegretMatchingPlus

loss, side = BilinearLoss(np.random.default_rng(0).random((30, 30))), Simplex(30)
pairings = {
    "Hedge against best response": (Hedge(side), BestResponse(side)),
    "AdaHedge on both sides": (AdaHedge(side), AdaHedge(side)),
    "Regret matching+ on both sides": (RegretMatchingPlus(side), RegretMatchingPlus(side)),
}

_, axes = plt.subplots(layout="constrained")
for name, (first, second) in pairings.items():
    played = []
    rounds, gaps = ZeroSumGame(loss, first, second).play(3000, callback=played.append).history
    firsts = [Move(r.x, loss.minimizer_objective(r.y), r.weight) for r in played]
    seconds = [Move(r.y, loss.maximizer_objective(r.x), r.weight) for r in played]
    bounds = [
        (first.regret_bound(firsts[:t]) + second.regret_bound(seconds[:t])) / t for t in rounds
    ]
    (line,) = axes.loglog(rounds, gaps, label=name)
    axes.loglog(rounds, bounds, "--", color=line.get_color())
    print(f"{name:32} gap {gaps[-1]:.4f}, bound {bounds[-1]:.4f}")
axes.set(xlabel="Rounds", ylabel="Gap", title="The gap (solid) and its proven bound (dashed)")
axes.legend()
plt.savefig("gap_and_bound.png", dpi=150)
