"""Colonel Blotto: split your soldiers over the fields, and win each field where you have more."""

from itertools import product

import numpy as np

from games import solve_matrix

FIELDS = 4


def splits(soldiers: int) -> np.ndarray:
    return np.array([s for s in product(range(soldiers + 1), repeat=FIELDS) if sum(s) == soldiers])


ours, theirs = splits(12), splits(10)
# The row player minimises, so an entry is the fields lost less the fields won.
result = solve_matrix(np.sign(theirs - ours[:, None]).sum(axis=2))

print(f"{len(ours)} × {len(theirs)} strategies. {result.message}")
print(f"Two more soldiers are worth {-result.value:.4f} fields. The most frequent splits:")
for row in np.argsort(-result.x)[:5]:
    print(f"  {ours[row]}  {result.x[row]:.1%}")
