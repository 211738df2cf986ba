"""The methods on offer."""

from shapestudio.core.errors import ShapeStudioError
from shapestudio.models.method import Method
from shapestudio.models.methods.localised import LOCALISED
from shapestudio.models.methods.parafac import PARAFAC
from shapestudio.models.methods.pca import PCA
from shapestudio.models.methods.tucker import MULTILINEAR_TUCKER, TUCKER
from shapestudio.models.methods.twodpca import TWO_D_PCA

METHODS = {method.name: method for method in (PCA, TWO_D_PCA, PARAFAC, TUCKER, LOCALISED, MULTILINEAR_TUCKER)}
# The comparison of Chen and Shapiro.
COMPARED_BY_DEFAULT = (PCA.name, TWO_D_PCA.name, PARAFAC.name, TUCKER.name)


def method_named(method: str | Method) -> Method:
    """The listed method of that name, in any letter case. A ``Method`` comes back as it is."""
    if isinstance(method, Method):
        return method
    if method.lower() not in METHODS:
        raise ShapeStudioError(f"unknown method {method}; choose from {', '.join(METHODS)}")
    return METHODS[method.lower()]
