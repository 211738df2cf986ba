"""The choices that a study's results depend on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.shapes import Cohort
from shapestudio.geometry.procrustes import Alignment
from shapestudio.models.combined import EACH_ALIGNED
from shapestudio.models.fit import fit, most_components
from shapestudio.models.method import DEFAULT_COMPONENTS
from shapestudio.models.registry import COMPARED_BY_DEFAULT
from shapestudio.models.shape_model import ShapeModel


@dataclass(frozen=True)
class Settings:
    """``components`` is an upper bound: a small cohort gets as many as it supports."""

    method: str = "pca"
    components: int = DEFAULT_COMPONENTS
    alignment: Alignment = "rigid"
    centred: bool = True

    def with_components(self, components: int) -> "Settings":
        return replace(self, components=components)

    def fit(self, cohort: Cohort, progress: Progress = SILENT) -> ShapeModel:
        components = min(self.components, most_components(cohort, self.method))
        return fit(cohort, self.method, components, self.alignment, self.centred, progress)


@dataclass(frozen=True)
class ComparisonSettings:
    """What the leave-one-out comparison covers: these methods, from 1 to ``most_components``.

    ``pair_by`` is the covariate that names the person, whose shapes are then held out together.
    """

    methods: tuple[str, ...] = COMPARED_BY_DEFAULT
    most_components: int = DEFAULT_COMPONENTS
    pair_by: str = ""


@dataclass(frozen=True)
class Combination:
    """Structures that are modelled as one shape."""

    structures: tuple[str, ...]
    relative_pose: bool = True

    @property
    def name(self) -> str:
        return "+".join(self.structures) + ("" if self.relative_pose else EACH_ALIGNED)


@dataclass(frozen=True)
class CouplingSettings:
    """A coupled model's settings. No names mean the first structure and all others; 0 components, the usual count."""

    observed: str = ""
    hidden: tuple[str, ...] = ()
    method: str = "dcpca"
    components: int = 0

    def among(self, structures: Sequence[str]) -> "CouplingSettings":
        """With names that these structures have."""
        observed = self.observed if self.observed in structures else next(iter(structures), "")
        others = tuple(name for name in structures if name != observed)
        return replace(self, observed=observed, hidden=tuple(name for name in self.hidden if name in others) or others)


@dataclass(frozen=True)
class NormSettings:
    """What a model's normal ranges allow for: the arguments of ``calibrate`` with these names."""

    adjust: tuple[str, ...] = ()
    size: bool = False
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
