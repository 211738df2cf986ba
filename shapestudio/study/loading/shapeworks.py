"""A ShapeWorks project's shapes, under the names that it gives them."""

from dataclasses import replace
from pathlib import Path

from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import FileError
from shapestudio.core.progress import SILENT, Progress
from shapestudio.formats.shapeworks import read_shapeworks_project
from shapestudio.study.loading.inputs import load_shapes
from shapestudio.study.shapes import Loaded, Shape


def load_shapeworks_project(path: Path, progress: Progress = SILENT) -> tuple[Loaded, Covariates | None]:
    """Its particles if it has been optimised, and else its original shapes; and its groups."""
    project = read_shapeworks_project(path)
    shapes: list[Shape] = []
    refused: list[FileError] = []
    for file in progress.track(project.particles or project.shapes, "Reading the ShapeWorks project"):
        loaded = load_shapes([file.path], progress=progress.quiet())
        refused += loaded.refused
        for shape in loaded.shapes:
            structure = f"{file.structure}_{shape.structure}" if len(loaded.shapes) > 1 else file.structure
            shapes.append(replace(shape, subject=file.subject, structure=structure))
    return Loaded(tuple(shapes), tuple(refused)), project.covariates
