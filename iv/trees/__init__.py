"""Games on the functions' values at every row, which is what greedy oracles need."""
