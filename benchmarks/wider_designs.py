"""Twenty-four IV problems unlike those of `designs`.

No default has been chosen on `HELD_OUT`. The other groups serve to tune them.

Each design draws (endogenous columns, controls, instruments, g, noise). Several confound through a
curved function, or have a first stage whose noise depends on the instrument, so that a method which
leans on a Gaussian first stage pays for it.
"""

import numpy as np

from benchmarks.designs import Design


def control_interaction(rng, n):
    z, hidden, e, *controls = rng.normal(size=(6, n))
    x = z + 0.4 * controls[0] + 0.7 * hidden + 0.5 * rng.normal(size=n)
    g = np.sin(x) * (1 + 0.8 * controls[1]) + 0.6 * np.abs(controls[0])
    return [x], controls, [z], g, hidden + 0.7 * e


def two_treatments(rng, n):
    z1, z2, z3, hidden, e, v1, v2 = rng.normal(size=(7, n))
    a, b = z1 + 0.4 * z3 + 0.6 * hidden + 0.4 * v1, z2 - 0.3 * z1 - 0.5 * hidden + 0.5 * v2
    return [a, b], [], [z1, z2, z3], 0.5 * a * b + np.tanh(1.5 * a) - 0.3 * b**2, hidden + 0.6 * e


def four_arms(rng, n):
    arm, (hidden, e, v) = rng.integers(0, 4, n), rng.normal(size=(3, n))
    x = np.array([0.0, 1.5, 2.0, 4.0])[arm] + 0.6 * hidden + 0.4 * v
    return [x], [], [arm], 1.2 * x - 0.25 * x**2, hidden + 0.5 * e


def many_weak(rng, n):
    Z, (hidden, e, v) = rng.normal(size=(40, n)), rng.normal(size=(3, n))
    x = 0.06 * Z.sum(axis=0) + 0.8 * hidden + 0.6 * v
    return [x], [], list(Z), x, hidden + 0.6 * e


def skewed_income(rng, n):
    z, hidden, e, v = rng.normal(size=(4, n))
    x = np.exp(0.6 * z + 0.4 * hidden + 0.2 * v)
    noise = np.exp(0.6 * hidden) - np.exp(0.18) + 0.4 * e
    return [x], [], [np.exp(z)], 1.5 * np.log1p(2 * x), noise


def narrow_bump(rng, n):
    z, (hidden, e) = rng.uniform(-3, 3, n), rng.normal(size=(2, n))
    x = z + 0.3 * hidden + 0.2 * rng.normal(size=n)
    return [x], [], [z], 2.0 * (np.abs(x - 0.5) < 0.6) + 0.3 * x, 0.8 * hidden + 0.6 * e


def curved_confounding(rng, n):
    z, hidden, e, *controls = rng.normal(size=(7, n))
    x = 0.6 * z + 0.5 * controls[0] + hidden
    noise = 0.7 * hidden + 0.5 * (hidden**2 - 1) + 0.5 * e * (0.5 + np.abs(z))
    return [x], controls, [z], x + controls[0] - 0.5 * controls[1], noise


def take_up(rng, n):
    hidden, e, age, wealth = rng.normal(size=(4, n))
    offer = rng.random(n) < 0.5
    taken = offer & (0.8 + 0.4 * age + hidden > 0)
    g = taken * (1 + 0.7 * age) + np.sin(wealth) + 0.3 * age
    return [taken], [age, wealth], [offer], g, 0.8 * hidden + 0.6 * e


def single_index(rng, n):
    z, hidden, e, v, *controls = rng.normal(size=(7, n))
    x = z + 0.6 * hidden + 0.4 * v
    g = 2 * np.sin(0.7 * (x + controls[0] - controls[1]))
    return [x], controls, [z], g, 0.8 * hidden + 0.6 * e


def one_weak(rng, n):
    z, hidden, e, v, control = rng.normal(size=(5, n))
    x = 0.25 * z + 0.8 * hidden + 0.6 * v
    return [x], [control], [z], 0.8 * x + control, hidden + 0.7 * e


def heavy_tails(rng, n):
    z, hidden, e = rng.standard_t([[5], [4], [3]], (3, n))
    x = z + 0.5 * hidden + 0.3 * rng.normal(size=n)
    return [x], [], [z], 1.5 * np.maximum(x - 0.3, 0), 0.7 * hidden + 0.5 * e


def staircase(rng, n):
    z, other, hidden, e = rng.normal(size=(4, n))
    x = 1.5 * z + (0.3 + 0.3 * np.abs(other)) * hidden
    return [x], [], [z, other], 1.0 * (x > -1) + 1.5 * (x > 1), hidden + 0.5 * e


def seasonal_demand(rng, n):
    (cost, hidden, e), season = rng.normal(size=(3, n)), rng.uniform(0, 2 * np.pi, n)
    kind = rng.integers(1, 5, n)
    price = 3 + (1.2 + 0.5 * np.cos(season)) * cost + 0.7 * hidden
    g = np.sin(season) * kind / 2 - (0.6 + 0.15 * kind) * price
    return [price], [season, kind], [cost], g, 0.7 * hidden + 0.7 * e


def judges(rng, n):
    judge, (hidden, e, control) = rng.integers(0, 20, n), rng.normal(size=(3, n))
    months = np.exp(np.linspace(-0.5, 0.5, 20)[judge] + 0.5 * hidden)
    return [months], [control], list(np.eye(20)[judge].T), control - 0.5 * months, hidden + 0.6 * e


def threshold_subsidy(rng, n):
    z, hidden, e, v, income = rng.normal(size=(5, n))
    x = np.tanh(z) * 2 + 0.4 * income + 0.6 * hidden + 0.3 * v
    return [x], [income], [z], np.where(income > 0, 1.2, 0.3) * x + np.cos(x), hidden + 0.5 * e


def two_prices(rng, n):
    z1, z2, hidden, v1, v2 = rng.normal(size=(5, n))
    a, b = np.exp(0.4 * z1 + 0.2 * hidden + 0.1 * v1), np.exp(0.4 * z2 + 0.2 * hidden + 0.1 * v2)
    return [a, b], [], [z1, z2], np.sqrt(b) / a, 0.3 * hidden + 0.2 * rng.standard_t(4, n)


def counts(rng, n):
    (hidden, e, *controls), distance = rng.normal(size=(10, n)), rng.exponential(size=n)
    visits = rng.poisson(np.exp(1.2 - 0.6 * distance + 0.3 * hidden + 0.2 * controls[0]))
    return [visits], controls, [distance], 0.4 * visits + controls[0] - controls[1], hidden + e


def saturating_dose(rng, n):
    arm, (hidden, e, v, weight) = rng.integers(0, 6, n), rng.normal(size=(4, n))
    dose = np.maximum(arm + 0.8 * hidden + 0.5 * v, 0)
    return [dose], [weight], [arm], 3 * dose / (1 + dose) + 0.4 * weight, 0.6 * hidden + 0.6 * e


def risk_score(rng, n):
    (hidden, e, coin), controls = rng.normal(size=(3, n)), rng.uniform(-2, 2, (8, n))
    risk = np.linspace(0.6, 0.1, 8) @ controls
    offer = coin + risk / 2 > 0
    treated = 1.8 * offer + 0.7 * hidden + 0.3 * risk > 1
    g = treated * (1 + np.tanh(risk) / 2) + np.logaddexp(0, risk)
    return [treated], list(controls), [offer], g, 0.8 * hidden + 0.6 * e


def shift_share(rng, n):
    shares, (hidden, e, v, size) = rng.dirichlet(np.ones(6), n).T, rng.normal(size=(4, n))
    growth = np.array([6.0, -4.0, 2.0, 0.0, 4.0, -6.0]) @ shares + 0.6 * hidden + 0.4 * v
    g = np.where(growth > 0, 0.4, 1.1) * growth + 0.5 * size
    return [growth], [size], list(shares[:5]), g, hidden + 0.5 * e


def fuzzy_cutoff(rng, n):
    (hidden, e, v), score = rng.normal(size=(3, n)), rng.beta(2, 3, n) * 2 - 0.8
    months = 2 * (score > 0) + score + 0.6 * hidden + 0.4 * v
    return [months], [score], [score > 0], 0.7 * months + np.exp(score), 0.6 * hidden + 0.5 * e


def budget_share(rng, n):
    wage, hidden, e, v = rng.normal(size=(4, n))
    children, spending = rng.poisson(1.2, n), 0.8 * wage + 0.4 * hidden + 0.4 * v
    g = 1 / (1 + np.exp(1.5 * (spending - 0.3 * children)))
    return [spending], [children], [wage], g, 0.15 * hidden + 0.4 * g * (1 - g) * e


def three_inputs(rng, n):
    Z, (hidden, e, *own) = rng.normal(size=(4, n)), rng.normal(size=(5, n))
    inputs = 0.8 * Z[:3] + 0.3 * Z[3] + 0.5 * hidden + 0.3 * np.array(own)
    g = -np.log(np.array([0.5, 0.3, 0.2]) @ np.exp(-inputs))
    return list(inputs), [], list(Z), g, 0.5 * hidden + 0.3 * e


def regional_panel(rng, n):
    region, (hidden, e, v, rain) = rng.integers(0, 12, n), rng.normal(size=(4, n))
    year = rng.integers(1990, 2020, n)
    x = np.minimum(rain, 1) + np.sin(region) + (year - 2005) / 20 + 0.7 * hidden + 0.4 * v
    g = 0.6 * x + np.cos(2 * region) + np.sin(year / 4) / 2
    return [x], [year, *np.eye(12)[1:, region]], [rain], g, hidden + 0.7 * e


HELD_OUT = (risk_score, shift_share, fuzzy_cutoff, budget_share, three_inputs, regional_panel)
TUNING = (
    control_interaction,
    two_treatments,
    four_arms,
    many_weak,
    skewed_income,
    narrow_bump,
    curved_confounding,
)
LATER = (threshold_subsidy, two_prices, counts, saturating_dose)
CHECKED = (take_up, single_index, one_weak, heavy_tails, staircase, seasonal_demand, judges)
LINEAR = (many_weak, curved_confounding, one_weak, judges, counts)


def wider(draw, seed: int, n: int = 2000) -> Design:
    """A sample of the design, tested where each endogenous column is in its central 90%."""
    rng = np.random.default_rng(seed)
    treatments, controls, instruments, g, noise = draw(rng, n)
    fresh, fresh_controls, _, truth, _ = draw(rng, 2000)
    low, high = np.percentile(np.array(fresh, float), [5, 95], axis=1)
    inside = ((np.transpose(fresh) >= low) & (np.transpose(fresh) <= high)).all(axis=1)
    return Design.standardised(
        np.array([*fresh, *fresh_controls], float).T[inside],
        truth[inside],
        g + noise,
        list(range(len(treatments))),
        X=np.array([*treatments, *controls], float).T,
        instruments=np.array(instruments, float).T,
    )
