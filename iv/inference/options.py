"""The keywords that every effect takes."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from attrs import frozen
from sklearn.utils import check_scalar

from iv.estimators.base import MomentEstimator


@frozen(kw_only=True)
class Options:
    """The keywords that every effect takes.

    Parameters
    ----------
    sample_weight, clusters
        Columns of weights, and of labels. Folds keep a cluster together, and the variance allows
        any dependence within one. Two columns of labels cluster both ways.
    by
        A column of labels that the treatment does not affect. Each group gets its own fit.
    unknown
        The name of the function that the effect is about, if a declaration has several.
    n_folds, n_repeats
        The folds, and how often to draw them. The estimate is the median over the draws, and their
        spread adds to the variance. One fold fits and scores on all rows. That is
        the default for a linear model, and for any other it is five.
    riesz
        An estimator whose `learner` and `adversary` find the Riesz representer. By default those
        of `RieszRepresenter`, but a model of plain `Features` keeps its own classes, swapped.
    random_state, n_jobs, verbose
        The seed, by default the estimator's or else 0; joblib's workers; and the progress bar.
    """

    sample_weight: Any = None
    clusters: Any = None
    by: Any = None
    unknown: str | None = None
    n_folds: int | None = None
    n_repeats: int = 3
    riesz: MomentEstimator | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | None = None

    @staticmethod
    def split(keywords: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
        """These options, and the other keywords, which are the estimator's data."""
        own = {name: value for name, value in keywords.items() if name in Options.__annotations__}
        options = Options(**own)
        if options.n_folds is not None:
            check_scalar(options.n_folds, "n_folds", Integral, min_val=1)
        check_scalar(options.n_repeats, "n_repeats", Integral, min_val=1)
        return options, {name: value for name, value in keywords.items() if name not in own}
