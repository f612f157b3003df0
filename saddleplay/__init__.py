"""Solve minimax problems by letting online learners play a zero-sum game.

The library imports as five packages: `oracles`, `players`, `games`, `iv` and `boosting`. This one
holds what they share that is no part of a game: users' tables, the scikit-learn base, linear
algebra and threads.
"""

__version__ = "0.7.0"
