"""The classes that a project file may hold, under the names that it stores them by."""

from shapestudio.analysis.association import Association, Contrast
from shapestudio.analysis.classification import Classification
from shapestudio.analysis.coupling import CoupledEvaluation
from shapestudio.analysis.effects import Estimate
from shapestudio.analysis.evaluation import Evaluation, MethodErrors
from shapestudio.analysis.model_quality import ModelQuality, QualityCurves
from shapestudio.analysis.permutation import PointTests
from shapestudio.analysis.question import Question
from shapestudio.core.covariates import Column, Covariates
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.volume import Volume
from shapestudio.correspondence.cohort import Correspondence
from shapestudio.correspondence.quality import FitQuality
from shapestudio.fitting.inversion import Prediction
from shapestudio.formats.label_maps import LabelMap, Segment
from shapestudio.models import combined, coupled
from shapestudio.models.phase_cohort import PhaseCohort
from shapestudio.models.phase_model import PhaseModel
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.checks import Check, Finding
from shapestudio.study.corresponding import Corresponded
from shapestudio.study.observations import Observation, Scan
from shapestudio.study.remedies import Remedy
from shapestudio.study.settings import Combination, Contest, Pairing, Settings
from shapestudio.study.shapes import Doubt, LeftOut, Shape
from shapestudio.study.state import Result, Study
from shapestudio.study.statistics import Answer

_UNDER_THEIR_OWN_NAMES: tuple[type, ...] = (
    *(Study, Result, Settings, Contest, Combination, Pairing),
    *(Shape, Doubt, LeftOut, Surface, Cohort, Pose, Volume, LabelMap, Segment),
    *(Corresponded, Correspondence, FitQuality, Check, Finding, Remedy),
    *(ShapeModel, Evaluation, MethodErrors, ModelQuality, QualityCurves, PhaseCohort, PhaseModel),
    *(Covariates, Column, Question, Answer, Association, Contrast, Estimate, PointTests, Classification),
    *(coupled.CoupledModel, CoupledEvaluation, Observation, Scan, Prediction),
)
STORED_CLASSES = {kind.__name__: kind for kind in _UNDER_THEIR_OWN_NAMES} | {
    "CombinedPart": combined.Part,
    "CoupledPart": coupled.Part,
}
