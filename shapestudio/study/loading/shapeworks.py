"""A ShapeWorks project's shapes, under the names that it gives them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shapestudio.core.ambiguity import BY_EVIDENCE, ReadOptions
from shapestudio.core.arrays import frozen
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import FileError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.subject import LeftOut
from shapestudio.core.words import listed
from shapestudio.formats.discovery import ShapeFile
from shapestudio.formats.shapeworks import ShapeWorksProject, read_shapeworks_project
from shapestudio.geometry.repair import transformed
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.shapes import Loaded, QualityIssue, Shape

# Any mirror will do, since shapes are aligned before they are compared. This one swaps the patient's left and right.
_MIRROR = frozen(np.diag([-1.0, 1.0, 1.0, 1.0]))


def load_shapeworks_project(
    path: Path, progress: Progress = SILENT, options: ReadOptions = BY_EVIDENCE
) -> tuple[Loaded, Covariates | None]:
    """Read the shapes that a ShapeWorks project lists.

    Parameters
    ----------
    path : Path
        A ``.swproj`` or ``.xlsx`` project.
    progress : Progress
    options : ReadOptions

    Returns
    -------
    loaded : Loaded
        Its particles if it has been optimised, and else its original shapes, each in its subject's own frame and size.
        Where the project's alignment reflects a shape, it is mirrored, and its ``adjustment`` records that.
    covariates : Covariates or None
        Its groups.
    """
    project = read_shapeworks_project(path)
    files = project.particles or project.shapes
    shapes: list[Shape] = []
    refused: list[FileError] = []
    left_out = _not_listed(project)
    for file in progress.track(files, "Reading the ShapeWorks project"):
        loaded = load_shapes([file.path], progress=progress.quiet(), options=options)
        refused += loaded.refused
        left_out += [LeftOut(file.subject, file.structure, each.reason) for each in loaded.left_out]
        for shape in loaded.shapes:
            structure = f"{file.structure}_{shape.structure}" if len(loaded.shapes) > 1 else file.structure
            shapes.append(replace(_placed(shape, file, project), subject=file.subject, structure=structure))
    mirrored = dict.fromkeys(shape.subject for shape in shapes if shape.mirrored)
    notes = (f"{listed(mirrored)}: mirrored, as in the ShapeWorks project.",) if mirrored else ()
    return Loaded(tuple(shapes), tuple(refused), tuple(left_out), notes=notes), project.covariates


def _placed(shape: Shape, file: ShapeFile, project: ShapeWorksProject) -> Shape:
    key = file.subject, file.structure
    if key in project.to_world:
        # ShapeWorks may have scaled world particles to a common size.
        shape = replace(shape, surface=transformed(shape.surface, np.linalg.inv(project.to_world[key])))
    if key not in project.reflected:
        return shape
    issues = (*shape.issues, QualityIssue("mirrored", "is mirrored, as in the ShapeWorks project"))
    return replace(shape, surface=transformed(shape.surface, _MIRROR), adjustment=_MIRROR, issues=issues)


def _not_listed(project: ShapeWorksProject) -> list[LeftOut]:
    """The subjects that the project excludes, and those that were added after it was optimised."""
    files = project.particles or project.shapes
    given = {(file.subject, file.structure) for file in files}
    reasons = dict.fromkeys((file.subject for file in (*project.shapes, *files)), "the project lists no such file")
    reasons |= dict.fromkeys(project.excluded, "the ShapeWorks project excludes it")
    return [
        LeftOut(subject, structure, reason)
        for structure in dict.fromkeys(file.structure for file in files)
        for subject, reason in reasons.items()
        if (subject, structure) not in given
    ]
