"""The schema of a project file.

A tag never changes, whatever its class is called. A new field needs a default; a field that is renamed, removed or
given another meaning needs a migration. The classes of a result are declared by its kind, in ``study/results``.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.covariates import Column, Covariates
from shapestudio.core.pose import Pose
from shapestudio.core.shapes import Cohort, Region, Surface
from shapestudio.core.subject import LeftOut, Subject, identify
from shapestudio.core.volume import Volume
from shapestudio.correspondence.cohort import Correspondence
from shapestudio.correspondence.quality import FitQuality
from shapestudio.formats.archives.records import Migration, renamed_fields
from shapestudio.formats.volumes.label_maps import LabelMap, Segment
from shapestudio.geometry.anatomy.anchors import Anchors
from shapestudio.geometry.anatomy.regions import RegionOutline
from shapestudio.models.combined import CombinedPart
from shapestudio.models.phases.cohort import PhaseCohort
from shapestudio.models.phases.model import PhaseModel
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.anatomy.sources import LandmarkSources, MarkedShape
from shapestudio.study.observations import Observation, Scan
from shapestudio.study.quality.checks import Finding, QualityCheck
from shapestudio.study.quality.fixes import Fix
from shapestudio.study.results.registry import result_kinds
from shapestudio.study.settings import Combination, ComparisonSettings, CouplingSettings, NormSettings, Settings
from shapestudio.study.shapes import QualityIssue, Shape
from shapestudio.study.state import Result, Study
from shapestudio.study.steps.correspondence import CorrespondenceResult

_STUDY_CLASSES: dict[str, type] = {
    "Study": Study,
    "Result": Result,
    "Settings": Settings,
    "Contest": ComparisonSettings,
    "Combination": Combination,
    "Pairing": CouplingSettings,
    "NormSettings": NormSettings,
    "Subject": Subject,
    "ReadOptions": ReadOptions,
    "Shape": Shape,
    "Doubt": QualityIssue,
    "LeftOut": LeftOut,
    "Surface": Surface,
    "Cohort": Cohort,
    "Region": Region,
    "AnatomicalFrame": AnatomicalFrame,
    "Anchors": Anchors,
    "RegionOutline": RegionOutline,
    "LandmarkSources": LandmarkSources,
    "MarkedShape": MarkedShape,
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
    "PhaseCohort": PhaseCohort,
    "PhaseModel": PhaseModel,
    "Covariates": Covariates,
    "Column": Column,
    "Observation": Observation,
    "Scan": Scan,
}


def _study_of_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 named each result "kind/structure", and kept its options only inside its inputs or its value."""
    results = {}
    for name, result in fields.get("results", {}).items():
        tag, _, scope = name.partition("/")
        if name == "model//coupled":
            tag, scope = "coupled model", ""
        elif tag == "answer":
            result = replace(result, options=result.value.association.question)
        elif tag == "coupled evaluation":
            result = replace(result, options=result.value.with_click)
        elif tag == "segmentation" and result.inputs:
            _model, _name, scope, _seed, _toward, refine = result.inputs
            result = replace(result, options=refine)
        results[tag, scope] = replace(result, disposable=name.startswith("model/"))
    fields = renamed_fields(guests="test_shapes", contest="comparison")(fields) | {"results": results}
    return _with_estimates_marked(fields) if fields.get("corresponded") else fields


def _with_estimates_marked(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 told a completed shape by its subject's name alone. Only such a shape has the template's faces."""
    made, suffix = fields["corresponded"], " (estimated)"
    issue = QualityIssue("estimated", "part of its surface is a model's estimate")

    def marked(shape: Shape) -> Shape:
        if not shape.subject.endswith(suffix):
            return shape
        template = made.registered.templates.get(shape.structure)
        completed = template is not None and np.array_equal(template.faces, shape.surface.faces)
        identity = replace(identify([shape.subject.removesuffix(suffix)])[0], id=shape.subject)
        return replace(shape, identity=identity, issues=(*shape.issues, issue) if completed else shape.issues)

    shapes = tuple(map(marked, made.shapes))
    check = made.check.with_findings(Finding(*shape.key, issue) for shape in shapes if shape.estimated)
    return fields | {
        "shapes": tuple(map(marked, fields["shapes"])),
        "corresponded": replace(made, shapes=shapes, check=check),
    }


# For each version, how the fields of a class that was stored by an earlier version are brought up to it.
_STUDY_MIGRATIONS: dict[int, dict[str, Migration]] = {
    2: {
        "Study": _study_of_version_1,
        "Result": lambda fields: fields | {"options": None},
        "Shape": renamed_fields(doubts="issues"),
        "Corresponded": renamed_fields(correspondence="registered"),
        "Finding": renamed_fields(doubt="issue", remedy="fix"),
    },
}


def _schema() -> tuple[dict[str, type], dict[int, dict[str, Migration]]]:
    """The study's own classes and migrations, with those that the kinds of result declare."""
    classes = dict(_STUDY_CLASSES)
    migrations = {version: dict(steps) for version, steps in _STUDY_MIGRATIONS.items()}
    for kind in result_kinds():
        for tag, stored in kind.stored.items():
            if classes.setdefault(tag, stored) is not stored:
                raise TypeError(f"two classes have the tag {tag}")
        for version, steps in kind.migrations.items():
            migrations.setdefault(version, {}).update(steps)
    return classes, migrations


STORED_KINDS, MIGRATIONS = _schema()
VERSION = max(MIGRATIONS)
