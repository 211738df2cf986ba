"""The coupled methods on offer."""

from shapestudio.core.errors import ShapeStudioError
from shapestudio.models.coupled.cca import CCA
from shapestudio.models.coupled.dcpca import DC_PCA, INDEPENDENT
from shapestudio.models.coupled.joint import JOINT_PCA
from shapestudio.models.coupled.method import CoupledMethod
from shapestudio.models.coupled.plsr import PLSR, PLSR_THROUGH_PCA

COUPLED_METHODS = {method.name: method for method in (DC_PCA, JOINT_PCA, PLSR, CCA, INDEPENDENT, PLSR_THROUGH_PCA)}
COUPLED_BY_DEFAULT = (DC_PCA.name, JOINT_PCA.name, PLSR.name, CCA.name, INDEPENDENT.name)
BASELINE = INDEPENDENT.name


def coupled_method_named(name: str) -> CoupledMethod:
    """The listed coupled method of that name, in any letter case."""
    if name.lower() not in COUPLED_METHODS:
        raise ShapeStudioError(f"unknown coupled method {name}; choose from {', '.join(COUPLED_METHODS)}")
    return COUPLED_METHODS[name.lower()]
