"""The classes that a project file may hold."""

from shapestudio.analysis.evaluation import Evaluation, MethodErrors
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.settings import Contest, Settings
from shapestudio.study.shapes import Doubt, LeftOut, Shape
from shapestudio.study.state import Result, Study

STORED_CLASSES: tuple[type, ...] = (
    *(Study, Result, Settings, Contest),
    *(Shape, Doubt, LeftOut, Surface, Cohort),
    *(ShapeModel, Evaluation, MethodErrors),
)
