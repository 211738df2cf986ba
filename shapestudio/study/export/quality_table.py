"""The rows of ``quality.csv``: how well each subject's structures were fitted, and what was found about them."""

from collections.abc import Iterator

from shapestudio.formats.discovery import in_natural_order
from shapestudio.study.steps.correspondence import CorrespondenceResult

_MEASURES = ("surface_mean", "surface_p95", "surface_max", "folded_pct", "sliver_pct", "volume", "area")
QUALITY_HEADER = ("subject", "structure", "status", *_MEASURES, "mirrored", "scale", "notes", "file", "checksum")

Key = tuple[str, str]


def quality_rows(result: CorrespondenceResult, files: dict[Key, tuple[str, str]]) -> Iterator[list[object]]:
    """One row for each subject and structure, the left-out ones too."""
    shapes = {(shape.subject, shape.structure): shape for shape in result.shapes}
    notes: dict[Key, list[str]] = {key: [] for key in shapes}
    for finding in result.full_check.findings:
        notes.setdefault((finding.subject, finding.structure), []).append(
            f"{finding.issue.kind}: {finding.issue.message}"
        )
    ranks = {subject: rank for rank, subject in enumerate(in_natural_order({subject for subject, _ in notes}))}
    for key in sorted(notes, key=lambda key: ranks[key[0]]):
        fit, shape = result.correspondence.quality.get(key), shapes.get(key)
        status = "left out" if key not in files else "doubtful" if notes[key] else "ok"
        measures = [getattr(fit, name, "") for name in _MEASURES]
        adjustments = ["yes" if shape.mirrored else "no", shape.scale] if shape else ["", ""]
        yield [*key, status, *measures, *adjustments, " | ".join(notes[key]), *files.get(key, ("", ""))]


def quality_table(result: CorrespondenceResult) -> list[dict[str, object]]:
    """The rows of ``quality.csv`` by its headings, for a cohort that is not written."""
    kept = {(subject, name) for name, cohort in result.correspondence.cohorts.items() for subject in cohort.subjects}
    return [dict(zip(QUALITY_HEADER, row, strict=True)) for row in quality_rows(result, dict.fromkeys(kept, ("", "")))]
