"""The games: on projected moments between sieves, and on the rows for greedy oracles."""
