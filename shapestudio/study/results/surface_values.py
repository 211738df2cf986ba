"""Values on the surface, of which a study keeps one result for each structure and quantity."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from shapestudio.analysis.measurement.surface_values import SurfaceValues
from shapestudio.analysis.statistics.response import Response
from shapestudio.core.covariates.computed import ComputedColumn
from shapestudio.core.file_formats import format_of
from shapestudio.core.file_names import file_names
from shapestudio.core.progress import Progress
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.state import Study
from shapestudio.study.steps.surface_values import Quantity, surface_values


def scope_of(quantity: Quantity) -> str:
    """Under which a study keeps its result."""
    return f"{quantity.structure}: {quantity.name}"


def quantities_of(study: Study, structure: str) -> list[Quantity]:
    """Those that have been found on a structure, whether or not they are up to date."""
    asked = (result.options for (tag, _), result in study.results.items() if tag == SURFACE_VALUES.tag)
    return [each for each in asked if each.structure == structure]


def without_quantity(study: Study, quantity: Quantity) -> Study:
    """The study less the result for a quantity."""
    gone = SURFACE_VALUES.key(scope_of(quantity))
    return replace(study, results={key: result for key, result in study.results.items() if key != gone})


def mesh_sources(study: Study, structure: str) -> dict[str, Path]:
    """The mesh file of each subject that came from one."""
    own = (shape for shape in study.shapes if shape.structure == structure)
    return {shape.subject: shape.source for shape in own if format_of(shape.source, "mesh")}


def _inputs(task: Task[Quantity]) -> object:
    quantity = task.options
    return task.status.of([quantity.structure, quantity.other]).fingerprints, quantity


def _compute(task: Task[Quantity], progress: Progress) -> SurfaceValues:
    sources = mesh_sources(task.study, task.options.structure)
    return surface_values(task.single_structures.cohorts, task.options, sources, progress)


def _offers(result: CurrentResult[Quantity, SurfaceValues]) -> Iterator[ComputedColumn | Response]:
    found, structure = result.value, result.task.options.structure
    yield found.response(result.task.status.cohorts[structure])
    of_structure = f" of {structure}" if len(result.task.study.structures) > 1 else ""
    yield ComputedColumn.by_subject(f"average {found.name}{of_structure}", found.subjects, found.means)


def _script(results: Sequence[CurrentResult[Quantity, SurfaceValues]]) -> Iterator[str]:
    stems = file_names(each.task.scope for each in results)
    for task in (each.task for each in results):
        quantity = task.options
        paths = quantity.paths or (
            mesh_sources(task.study, quantity.structure).values() if quantity.kind == "point array" else ()
        )
        asked = (
            quantity.kind,
            quantity.structure,
            quantity.other,
            quantity.phases,
            [str(each) for each in paths],
            quantity.depth,
        )
        yield (
            f"values = ss.surface_values(cohorts, ss.Quantity{asked!r})\n"
            f"ss.write_surface_values(out / {stems[task.scope]!r}, cohorts[{quantity.structure!r}], [values])\n"
        )


SURFACE_VALUES = ResultKind[Quantity, SurfaceValues](
    "surface values",
    "Finding values on the surface",
    inputs=_inputs,
    compute=_compute,
    stored={"Quantity": Quantity, "SurfaceValues": SurfaceValues},
    script=_script,
    report="shapestudio.figures.report.measurements:surface_chapters",
    section="Values on the surface",
    offers=_offers,
)
