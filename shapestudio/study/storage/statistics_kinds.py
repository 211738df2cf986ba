"""The statistical results that a project keeps, under their stable tags."""

from shapestudio.analysis.statistics.association import Association, Contrast
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.effects import Estimate
from shapestudio.analysis.statistics.permutation import PointTests
from shapestudio.analysis.statistics.question import Question
from shapestudio.formats.archives.records import Migration
from shapestudio.study.steps.statistics import Answer

STATISTICS_KINDS: dict[str, type] = {
    "Question": Question,
    "Answer": Answer,
    "Association": Association,
    "Contrast": Contrast,
    "Estimate": Estimate,
    "PointTests": PointTests,
    "Classification": Classification,
}

STATISTICS_FROM_VERSION_1: dict[str, Migration] = {}
