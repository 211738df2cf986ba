"""What is known about the subjects besides their shape."""

from shapestudio.core.covariates.column import Column
from shapestudio.core.covariates.table import Covariates, Joined

__all__ = ["Column", "Covariates", "Joined"]
