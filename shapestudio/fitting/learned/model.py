"""A shape model with a learned appearance, as `train` makes it."""

from dataclasses import dataclass

import numpy as np

from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.fitting.learned.appearance import Appearance
from shapestudio.fitting.learned.prior import ShapePrior
from shapestudio.models.relations import Relation, checked_relations


@dataclass(frozen=True, eq=False)
class Calibration:
    """What the cross-validation taught about the fits' errors, and about scans that do show the structures.

    Attributes
    ----------
    distance_scales : array (S,)
        For each structure, the factor that makes 90% of the boundary lie within its stated interval.
    volume_errors : array (S,)
        The half width of a volume's 90% interval, as a natural logarithm.
    profiles : array (P,)
        The mean greys across the boundary, against which a new scan's are compared.
    usual_detection, usual_likeness, usual_agreement : float
        The medians of the three signs by which a fit is judged; see `Signs`.
    """

    distance_scales: Array
    volume_errors: Array
    profiles: Array
    usual_detection: float
    usual_likeness: float
    usual_agreement: float


@dataclass(frozen=True, eq=False)
class Validation:
    """How well held-out training images were segmented.

    Attributes
    ----------
    dice : array (N, S)
        For each image and structure, against the cohort's surface. A refusal counts as 0.
    folds : int
    subjects : tuple of str
        The N subjects. A model's file does not keep them, nor the remarks.
    remarks : tuple of str
        Who was left out, and which images look wrong.
    """

    dice: Array
    folds: int
    subjects: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A model that finds its structures in a scan without a click.

    Attributes
    ----------
    prior : ShapePrior
    appearance : Appearance
    relations : tuple of Relation
        Which structures never overlapped in training, and which lay inside another.
    labels : tuple of int
        Each structure's number in a label map.
    colours : tuple of tuple of float
        Each structure's red, green and blue from 0 to 1; empty where the training data named none.
    calibration : Calibration
    validation : Validation
    training_size : int
        The number of shapes, with or without an image.
    """

    prior: ShapePrior
    appearance: Appearance
    relations: tuple[Relation, ...]
    labels: tuple[int, ...]
    colours: tuple[tuple[float, ...], ...]
    calibration: Calibration
    validation: Validation
    training_size: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "relations", checked_relations(self.relations, self.structures))
        object.__setattr__(self, "labels", tuple(map(int, self.labels)))
        object.__setattr__(self, "colours", tuple(map(tuple, self.colours)))
        each = (self.labels, self.colours, self.calibration.distance_scales, self.calibration.volume_errors)
        networks = (*self.appearance.locators, *self.appearance.outliners)
        outputs = {network.layers[-1].shape[1] for network in networks}
        if set(map(len, each)) != {len(self.structures)} or outputs != {self.prior.visible_count}:
            raise ShapeStudioError("the trained model's parts do not fit together")

    @property
    def structures(self) -> tuple[str, ...]:
        """Their names; those that the image does not show come last."""
        return tuple(part.structure for part in self.prior.parts)

    @property
    def hidden(self) -> tuple[str, ...]:
        """The structures that are predicted from the others, and not looked for."""
        return self.structures[self.prior.visible_count :]

    @property
    def dice(self) -> dict[str, float]:
        """Each structure's mean cross-validated Dice coefficient."""
        return dict(zip(self.structures, np.mean(self.validation.dice, axis=0).tolist(), strict=True))
