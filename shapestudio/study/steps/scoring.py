"""Loaded shapes against a model's normal subjects, and the findings in words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapestudio.analysis.evaluation.significance import p_text
from shapestudio.core.covariates import Covariates
from shapestudio.core.errors import FileError, ShapeStudioError
from shapestudio.core.executor import parallel_map
from shapestudio.core.progress import SILENT, Progress
from shapestudio.core.words import listed
from shapestudio.geometry.closest import distances_to
from shapestudio.geometry.repair import transformed
from shapestudio.geometry.sampling import surface_samples
from shapestudio.geometry.topology import surface_radius
from shapestudio.models.norms.design import Values
from shapestudio.models.norms.score import Score, known_values, norms_of, score
from shapestudio.models.shape_model import ShapeModel
from shapestudio.study.quality.fixes import mirror
from shapestudio.study.shapes import Shape, identities_of
from shapestudio.study.steps.reconstruction import Matched, matched, shapes_of_model

# A registration is said to miss a shape if more than the first share of it lies farther off than the second, in radii.
_MISSED_SHARE, _MISSED_DISTANCE = 0.01, 0.08
_MISS_SAMPLES = 1500
MEASUREMENT_HEADER = ("Measurement", "Value", "Normal range", "z", "")
_REASONS = {"map": "its surface in one place", "form": "its overall form", "size": "its size"}


def score_shapes(
    model: ShapeModel,
    shapes: Sequence[Shape],
    covariates: Covariates | Values | None = None,
    other_side: bool = False,
    progress: Progress = SILENT,
) -> dict[str, Score]:
    """Score loaded meshes or label maps against a model's normal subjects.

    Parameters
    ----------
    model : ShapeModel
        As ``calibrate`` or ``shapestudio fit`` gives it.
    shapes : sequence of Shape
        As ``read_shapes`` gives them, raw or corresponded. None may be among the model's training shapes.
    covariates : Covariates or mapping, optional
        A table with a row for each subject, or one set of values such as ``{"age": 61}`` for all.
    other_side : bool
        Whether the shapes are of the other side than the model. Each is then scored as its mirror image.
    progress : Progress

    Returns
    -------
    dict of str to Score
        By subject. Each surface lies where its file has it.

    Raises
    ------
    FileError
        For a shape that cannot be of the model's structure, unit or side.
    """
    norms, own = norms_of(model), shapes_of_model(model, shapes)
    if isinstance(covariates, Covariates):
        values = table_values(model, own, covariates)
    else:
        values = [known_values(norms, covariates or {})] * len(own)
    jobs = list(zip(mirror(own) if other_side else own, values, strict=True))
    found = parallel_map(lambda job: _score(model, *job, progress.quiet()), jobs, progress, "Scoring")
    return dict(zip((shape.subject for shape in own), found, strict=True))


def table_values(model: ShapeModel, shapes: Sequence[Shape], table: Covariates) -> list[dict[str, float | str]]:
    """For each of the shapes, the values that a table has of the model's covariates."""
    wanted, found = norms_of(model).covariates, {shape.subject: dict[str, float | str]() for shape in shapes}
    if not wanted:
        raise ShapeStudioError("the model was fitted without covariates, so a table of them has no use")
    joined = table.join(identities_of(shapes).values())
    for each in wanted:
        kind = {"categorical" if each.levels else "numeric": [each.name]}
        column = joined.column(each.name) if each.levels else joined.resolve(each.name, None, **kind)
        for row, (subject, text) in enumerate(zip(joined.subjects, column.texts, strict=True)):
            if text:
                found[subject][each.name] = (
                    text if each.levels or column.numbers is None else column.numbers[row].item()
                )
    return [found[shape.subject] for shape in shapes]


def _score(model: ShapeModel, shape: Shape, values: Values, progress: Progress) -> Score:
    match = matched(model, shape, progress)
    voxel = None if shape.voxel is None else shape.voxel @ shape.adjustment[:3, :3].T
    try:
        found = score(model, match.surface, values, match.raw is not None, voxel)
    except ShapeStudioError as error:
        raise FileError(shape.source, str(error)) from None
    notes = [f"It {issue.message}, which may pass for a finding." for issue in shape.doubts]
    notes += ["It was scored as its mirror image."] if shape.mirrored else []
    notes += _missed(match) if model.region is None else []
    own = transformed(found.surface, np.linalg.inv(shape.adjustment))
    return replace(found, surface=own, notes=(*found.notes, *notes))


def _missed(match: Matched) -> list[str]:
    """What the registered surface does not reach has no place in the map."""
    if match.raw is None:
        return []
    gaps = distances_to(surface_samples(match.raw, _MISS_SAMPLES)[0], match.surface)
    share = np.mean(gaps > _MISSED_DISTANCE * surface_radius(match.surface))
    words = (
        f"The model's mesh misses {share:.0%} of its surface, by up to {gaps.max():.1f} mm; that part is not scored."
    )
    return [words] if share > _MISSED_SHARE else []


def verdict_of(found: Score) -> str:
    """The sentences that head a score."""
    percent = "over 99.9" if found.percentile > 99.9 else f"{found.percentile:.{int(found.percentile > 90)}f}"
    rank = f"It is more unusual than {percent}% of normal subjects ({p_text(found.p)})."
    opening = f"Abnormal, by {listed(_REASONS[name] for name in found.reasons)}." if found.abnormal else "Not abnormal."
    return f"{opening} {rank}"


def findings_of(found: Score) -> list[str]:
    """Sentences on the map, the size, the measurements and the covariates."""
    z, depth = found.z[found.peak], abs(found.deviation[found.peak])
    way = "from" if not len(found.surface.faces) else "outside" if z > 0 else "inside"
    place = ", ".join(f"{each:.1f}" for each in found.surface.points[found.peak])
    share = np.mean(found.significant != 0)
    extent = f"{max(share, 0.001):.1%} of the points are" if share else "No point is"
    sentences = [
        f"The map's peak is z = {z:+.1f} at ({place}), {depth:.1f} mm {way} the likeliest normal shape.",
        f"{extent} past the corrected threshold of ±{found.threshold:.1f}.",
    ]
    if outside := [f"{each.name} is {each.verdict}" for each in found.measurements if each.verdict in ("low", "high")]:
        sentences.append(f"Against the normal ranges, {listed(outside, most=8)}.")
    allowed = listed((f"{name} ({value})" for name, value in found.allowed_for.items()), most=12)
    return [*sentences, f"It was compared with {found.people} people{f', allowing for {allowed}' if allowed else ''}."]


def number_text(value: float) -> str:
    """A measurement to three figures or more, and never with an exponent."""
    if not np.isfinite(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.3g}"


def measurement_rows(found: Score) -> list[list[str]]:
    """Each measurement's name, value, normal range, z and verdict, as text."""
    return [
        [
            each.name,
            f"{number_text(each.value)} {each.unit}",
            f"{number_text(each.low)} to {number_text(each.high)}",
            f"{each.z:+.1f}" if each.verdict else "",
            each.verdict,
        ]
        for each in found.measurements
    ]
