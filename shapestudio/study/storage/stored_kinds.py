"""The schema of a project file.

A tag never changes, whatever its class is called. A new field needs a default; a field that is renamed, removed or
given another meaning needs a migration.
"""

from shapestudio.analysis.evaluation.coupled import CoupledEvaluation
from shapestudio.analysis.evaluation.model_quality import ModelQuality, QualityCurves
from shapestudio.analysis.evaluation.reconstruction import Evaluation, MethodErrors
from shapestudio.analysis.statistics.association import Association, Contrast
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.effects import Estimate
from shapestudio.analysis.statistics.permutation import PointTests
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.covariates import Column, Covariates
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.core.subject import LeftOut, Subject
from shapestudio.core.volume import Volume
from shapestudio.correspondence.cohort import Correspondence
from shapestudio.correspondence.quality import FitQuality
from shapestudio.fitting.inversion import Prediction
from shapestudio.formats.archives.records import Migration, renamed_fields
from shapestudio.formats.volumes.label_maps import LabelMap, Segment
from shapestudio.models.combined import CombinedPart
from shapestudio.models.coupled.model import CoupledModel, CoupledPart
from shapestudio.models.phases.cohort import PhaseCohort
from shapestudio.models.phases.model import PhaseModel
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.observations import Observation, Scan
from shapestudio.study.quality.checks import Finding, QualityCheck
from shapestudio.study.quality.fixes import Fix
from shapestudio.study.settings import Combination, ComparisonSettings, CouplingSettings, Settings
from shapestudio.study.shapes import QualityIssue, Shape
from shapestudio.study.state import Result, Study
from shapestudio.study.steps.correspondence import CorrespondenceResult
from shapestudio.study.steps.statistics import Answer

STORED_KINDS: dict[str, type] = {
    "Study": Study,
    "Result": Result,
    "Settings": Settings,
    "Contest": ComparisonSettings,
    "Combination": Combination,
    "Pairing": CouplingSettings,
    "Subject": Subject,
    "Shape": Shape,
    "Doubt": QualityIssue,
    "LeftOut": LeftOut,
    "Surface": Surface,
    "Cohort": Cohort,
    "Pose": Pose,
    "Volume": Volume,
    "LabelMap": LabelMap,
    "Segment": Segment,
    "Corresponded": CorrespondenceResult,
    "Correspondence": Correspondence,
    "FitQuality": FitQuality,
    "Check": QualityCheck,
    "Finding": Finding,
    "Remedy": Fix,
    "ShapeModel": ShapeModel,
    "CombinedPart": CombinedPart,
    "Evaluation": Evaluation,
    "MethodErrors": MethodErrors,
    "ModelQuality": ModelQuality,
    "QualityCurves": QualityCurves,
    "PhaseCohort": PhaseCohort,
    "PhaseModel": PhaseModel,
    "Covariates": Covariates,
    "Column": Column,
    "Question": Question,
    "Answer": Answer,
    "Association": Association,
    "Contrast": Contrast,
    "Estimate": Estimate,
    "PointTests": PointTests,
    "Classification": Classification,
    "CoupledModel": CoupledModel,
    "CoupledPart": CoupledPart,
    "CoupledEvaluation": CoupledEvaluation,
    "Observation": Observation,
    "Scan": Scan,
    "Prediction": Prediction,
}

# For each version, how the fields of a kind that was stored by an earlier version are brought up to it.
MIGRATIONS: dict[int, dict[str, Migration]] = {
    2: {
        "Study": renamed_fields(guests="test_shapes", contest="comparison"),
        "Shape": renamed_fields(doubts="issues"),
        "Finding": renamed_fields(doubt="issue", remedy="fix"),
    },
}
VERSION = max(MIGRATIONS)
