"""Games between sieves: their moments shrink to a few rows, on which the data choose the prior."""
