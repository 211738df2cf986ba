"""A calibration as a model keeps it: means, spreads and sorted test statistics, and no subject's name or shape."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.models.norms.design import SIZE, Covariate, Design, NormalRange

# Fewer people give no usable spread of held-out statistics; from the second number on, the error rate is as stated.
MIN_PEOPLE, ENOUGH_PEOPLE = 6, 15


@dataclass(frozen=True, eq=False)
class Reference:
    """What normal subjects are like, given the covariates of ``design``.

    The mesh has M points in P patches, the design 1 + Q columns, and the map S filters. H subjects were held out.

    Attributes
    ----------
    design : Design
    people : int
    shape : array (1 + Q, M, 3)
        The mean shape, and its change with each column of the design, in mm.
    modes : array (K, P, 3)
        The principal modes about that, in mm per standard deviation.
    filters : array (S, B)
        Each turns B bands of relief into the height of a bump of one width.
    heights : array (1 + Q, S, P)
        The regression of those heights, in mm.
    spreads : array (S + 1, P)
        Their standard deviations in held-out subjects, and last that of the robust fit's residual, in mm.
    gains : array (S + 1,)
        Make a peak of one height equally rare in each of those maps.
    peaks, distances : array (H,)
        The held-out subjects' highest |z| and Mahalanobis distance, each sorted.
    size : NormalRange
        Of the radius.
    ranges : tuple of NormalRange
        Of the model's measurements.
    """

    design: Design
    people: int
    shape: Array
    modes: Array
    filters: Array
    heights: Array
    spreads: Array
    gains: Array
    peaks: Array
    distances: Array
    size: NormalRange
    ranges: tuple[NormalRange, ...] = ()


@dataclass(frozen=True, eq=False)
class Norms:
    """A model's calibration, as ``calibrate`` makes it.

    Attributes
    ----------
    patches : int array (M,)
        Each point's patch. A fine mesh is scored in patches; otherwise each point is its own.
    plain : Reference
    adjusted : Reference, optional
        For subjects whose covariates are known.
    """

    patches: Array
    plain: Reference
    adjusted: Reference | None = None

    def __post_init__(self) -> None:
        count = len(np.unique(self.patches))
        sound = self.patches.dtype.kind == "i" and self.patches.min() == 0 and self.patches.max() == count - 1
        for each in filter(None, (self.plain, self.adjusted)):
            columns, maps = 1 + sum(own.width for own in each.design.covariates), len(each.filters)
            expected = [
                (each.shape, (columns, len(self.patches), 3)),
                (each.modes, (len(each.modes), count, 3)),
                (each.heights, (columns, maps, count)),
                (each.spreads, (maps + 1, count)),
                (each.gains, (maps + 1,)),
                (each.design.covariance, (columns - 1, columns - 1)),
                (each.distances, each.peaks.shape),
            ]
            sound &= all(values.shape == shape and np.isfinite(values).all() for values, shape in expected)
        if not sound:
            raise ShapeStudioError("the model's normal ranges do not fit together")

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        """Those that a user gives; the size is measured."""
        return tuple(each for each in self.adjusted.design.covariates if each.name != SIZE) if self.adjusted else ()


# By their tags in files.
NORM_CLASSES: dict[str, type] = {
    "Norms": Norms,
    "NormReference": Reference,
    "NormDesign": Design,
    "NormCovariate": Covariate,
    "NormalRange": NormalRange,
}
