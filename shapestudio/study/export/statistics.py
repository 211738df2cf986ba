"""Statistical results as CSV tables, and as a map on the mean shape."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

from shapestudio.analysis.evaluation.model_quality import ModelQuality
from shapestudio.analysis.evaluation.outliers import OUTLIER_SCORE, Outliers
from shapestudio.analysis.statistics.association import Association
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.core.arrays import Array
from shapestudio.formats.atomic import refuse_to_replace, write_bytes
from shapestudio.formats.meshes.writers import vtp_bytes
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.study.export.results import structure_folders
from shapestudio.study.steps.statistics import Answer

Tables = dict[str, tuple[Sequence[str], Iterable[Sequence[object]]]]

MAP_FILE = "map.vtp"
_CLASSIFICATION_TABLES = ("classification.csv", "predictions.csv", "confusion.csv", "roc.csv")


def write_answers(folder: str | Path, answers: Sequence[Answer], inputs: Iterable[Path] = ()) -> None:
    """Each structure's tables and map. Several structures get a subfolder each."""
    folders = structure_folders(folder, [found.association.structure for found in answers])
    maps = {folders[found.association.structure] / MAP_FILE: found.association for found in answers}
    tables = {
        folders[found.association.structure] / name: table
        for found in answers
        for name, table in (_association_tables(found.association) | _class_tables(found.classification)).items()
    }
    # An empty table is written only over an earlier run's, which would otherwise pass for this run's.
    tables = {path: table for path, table in tables.items() if table[1] or path.exists()}
    refuse_to_replace(inputs, [*tables, *maps])
    for path, table in tables.items():
        write_csv(path, *table)
    for path, association in maps.items():
        write_map(path, association)


def write_map(path: str | Path, found: Association) -> None:
    """The mean shape as VTP, with the results as point arrays for 3D Slicer or ParaView."""
    write_bytes(path, vtp_bytes(found.mean, point_arrays(found)))


def point_arrays(found: Association) -> dict[str, Array]:
    """With several contrasts, their arrays end in the numbers that ``effects.csv`` gives them."""
    arrays = {
        "pillai": found.points.pillai,
        "p_uncorrected": found.points.p_uncorrected,
        "p_corrected": found.points.p_corrected,
        "significant": found.significant.astype("u1"),
    }
    for number, contrast in enumerate(found.contrasts, 1):
        ending = f"_{number}" * (len(found.contrasts) > 1)
        for name in ("outward", "outward_low", "outward_high", "displacement"):
            arrays[name + ending] = getattr(contrast, name)
    return arrays


def write_model_quality(path: str | Path, quality: ModelQuality) -> None:
    measures = ("compactness", "generalisation", "generalisation_error", "specificity", "specificity_error")
    rows = (
        [method, *row]
        for method, curves in quality.curves.items()
        for row in zip(curves.counts, *(getattr(curves, name).tolist() for name in measures), strict=True)
    )
    write_csv(path, ["method", "components", *measures], rows)


def write_outliers(path: str | Path, found: Outliers) -> None:
    flagged = (found.scores > OUTLIER_SCORE).astype(int).tolist()
    columns = found.subjects, found.distance.tolist(), found.residual.tolist(), found.scores.tolist(), flagged
    write_csv(path, ["subject", "distance", "residual", "score", "outlier"], zip(*columns, strict=True))


def _association_tables(found: Association) -> Tables:
    question = found.question
    summary = {
        "structure": found.structure,
        "variable": question.variable,
        "adjusted_for": ", ".join(question.adjustments),
        "filter": ", ".join(question.where),
        "pairing": found.pairing,
        "alignment": question.alignment,
        "subjects": len(found.subjects),
        "people": found.people,
        "f": found.f_statistic,
        "df_effect": found.freedom[0],
        "df_error": found.freedom[1],
        "p": found.p_value,
        "uneven_spread": int(found.uneven_spread),
        "r_squared": found.r_squared,
        "omega_squared": found.omega_squared.value,
        "omega_squared_low": found.omega_squared.low,
        "omega_squared_high": found.omega_squared.high,
        "significant_points": int(found.significant.sum()),
        "permutations": question.permutations,
        "seed": question.seed,
    }
    columns = dict(zip("xyz", found.mean.points.T, strict=True))
    for name, values in point_arrays(found).items():
        by_axis = zip((f"{name}_{axis}" for axis in "xyz"), values.T, strict=True)
        columns.update(by_axis if values.ndim == 2 else [(name, values)])
    places = [(part.structure, point) for part in found.parts for point in range(part.stop - part.start)]
    points = zip(places, *(values.tolist() for values in columns.values()), strict=True)
    shown = [found.groups[index] for index in found.values] if found.groups else found.values.tolist()
    subjects = [[subject, value, ""] for subject, value in zip(found.subjects, shown, strict=True)]
    return {
        "global.csv": (list(summary), [list(summary.values())]),
        "effects.csv": (["number", "contrast", "measure", "value", "low", "high", "p_holm"], _effect_rows(found)),
        "points.csv": (["structure", "point", *columns], ([*place, *row] for place, *row in points)),
        "subjects.csv": (
            ["subject", "value", "left_out"],
            subjects + [[subject, "", reason] for subject, reason in found.left_out.items()],
        ),
    }


def _effect_rows(found: Association) -> Iterator[list[object]]:
    for number, contrast in enumerate(found.contrasts, 1):
        yield [number, contrast.label, "distance_mm", *astuple(contrast.distance), contrast.p_value]
        for structure, change in contrast.volumes.items():
            yield [number, contrast.label, f"{structure}_volume_ml", *astuple(change), ""]


def _class_tables(found: Classification | None) -> Tables:
    if found is None:
        return dict.fromkeys(_CLASSIFICATION_TABLES, (["not classified"], []))
    groups, model = found.groups, [found.method_name, found.components, found.fold_count]
    measures = [["balanced_accuracy", "", *astuple(found.balanced_accuracy), *model]]
    measures += [["auc", group, *astuple(area), *model] for group, area in zip(groups, found.areas, strict=True)]
    each = zip(
        found.subjects, found.folds.tolist(), found.labels, found.predicted, found.log_odds.tolist(), strict=True
    )
    return {
        "classification.csv": (["measure", "group", "value", "low", "high", "method", "components", "folds"], measures),
        "predictions.csv": (
            ["subject", "fold", "group", "predicted", *(f"log_odds_{group}" for group in groups)],
            ([subject, fold + 1, groups[true], groups[guess], *odds] for subject, fold, true, guess, odds in each),
        ),
        "confusion.csv": (
            ["group", *(f"predicted_{group}" for group in groups)],
            ([group, *row] for group, row in zip(groups, found.confusion.tolist(), strict=True)),
        ),
        "roc.csv": (
            ["group", "false_positive_rate", "true_positive_rate"],
            ([group, *rates] for index, group in enumerate(groups) for rates in found.roc(index).T.tolist()),
        ),
    }
