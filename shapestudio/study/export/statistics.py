"""Statistical results as CSV tables, and as a map on the mean shape."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np

from shapestudio.analysis.evaluation.model_quality import ModelQuality
from shapestudio.analysis.evaluation.outliers import OUTLIER_SCORE, Outliers
from shapestudio.analysis.statistics.classification import Classification
from shapestudio.analysis.statistics.results import Association
from shapestudio.analysis.statistics.wild_bootstrap import PointTests
from shapestudio.core.arrays import Array
from shapestudio.formats.atomic import refuse_to_replace, remove, write_bytes
from shapestudio.formats.exports import exporting
from shapestudio.formats.meshes.writers import vtp_bytes
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.study.export.results import structure_folders
from shapestudio.study.steps.statistics import Answer

Table = tuple[Sequence[str], Iterable[Sequence[object]]]
Tables = dict[str, Table]

MAP_FILE, SUMMARY_FILE = "map.vtp", "summary.txt"
EXPORT_NAME = "statistics"
_CLASSIFICATION_TABLES = ("classification.csv", "predictions.csv", "confusion.csv", "roc.csv")


def write_answers(folder: str | Path, answers: Sequence[Answer], inputs: Iterable[Path] = ()) -> None:
    """Write each answer's tables, its map, and its sentences. An earlier export's other files are removed.

    Parameters
    ----------
    folder : str or Path
    answers : sequence of Answer
        Several get a subfolder each, named after the structure, and the response if it is not shape.
    inputs : iterable of Path
        Files that must not be replaced.
    """
    inputs = list(inputs)
    with exporting(folder, EXPORT_NAME, inputs):
        for place, answer in zip(answer_folders(folder, answers), answers, strict=True):
            found = answer.association
            tables = _association_tables(found) | _class_tables(answer.classification)
            refuse_to_replace(inputs, [place / name for name in (*tables, MAP_FILE, SUMMARY_FILE)])
            # Version 0.1 kept no list of what it wrote, and its classification would pass for this run's.
            for path in (place / name for name in _CLASSIFICATION_TABLES if name not in tables):
                if path.is_file() and (place / "global.csv").is_file() and path not in inputs:
                    remove(path)
            for name, table in tables.items():
                write_csv(place / name, *table)
            write_bytes(place / SUMMARY_FILE, "".join(f"{line}\n" for line in answer.sentences).encode())
            if found.has_map:
                write_map(place / MAP_FILE, found)


def answer_folders(folder: str | Path, answers: Sequence[Answer]) -> list[Path]:
    """Where ``write_answers`` puts each of the ``answers``."""
    found = [answer.association for answer in answers]
    names = [each.structure if each.is_shape else f"{each.structure} {each.response}".strip() for each in found]
    names = [name if names.count(name) == 1 else f"{name} {number}" for number, name in enumerate(names, 1)]
    return list(structure_folders(folder, names).values())


def write_map(path: str | Path, found: Association) -> None:
    """The mean shape as VTP, with the results as point arrays for 3D Slicer or ParaView."""
    with exporting(Path(path).parent):
        write_bytes(path, vtp_bytes(found.mean, point_arrays(found)))


def point_arrays(found: Association) -> dict[str, Array]:
    """The results at each point, by name.

    Several terms' arrays end in ``_term1`` and so on, and several contrasts' in the numbers of ``effects.csv``.
    """
    arrays: dict[str, Array] = {}
    for number, term in enumerate(found.terms, 1):
        arrays |= _test_arrays(term.points, f"_term{number}" if len(found.terms) > 1 else "")
    is_lone = len(found.contrasts) == 1
    for number, contrast in enumerate(found.contrasts, 1):
        ending, name = (
            "" if is_lone else f"_{number}",
            "outward" if contrast.displacement.shape[1] > 1 else "difference",
        )
        arrays[f"{name}{ending}"] = contrast.outward
        arrays |= {f"{name}_low{ending}": contrast.outward_low, f"{name}_high{ending}": contrast.outward_high}
        if name == "outward":
            arrays[f"displacement{ending}"] = contrast.displacement
        if contrast.points and not (is_lone and found.terms[0].df == 1):
            arrays |= _test_arrays(contrast.points, f"_{number}")
    return arrays


def _test_arrays(tests: PointTests, ending: str) -> dict[str, Array]:
    return {
        f"pillai{ending}": tests.pillai,
        f"p_uncorrected{ending}": tests.p_uncorrected,
        f"p_corrected{ending}": tests.p_corrected,
        f"significant{ending}": tests.significant.astype("u1"),
    }


def write_model_quality(path: str | Path, quality: ModelQuality) -> None:
    """A row for each method and number of components."""
    measures = ("compactness", "generalisation", "generalisation_error", "specificity", "specificity_error")
    rows = (
        [method, *row]
        for method, curves in quality.curves.items()
        for row in zip(curves.counts, *(getattr(curves, name).tolist() for name in measures), strict=True)
    )
    write_csv(path, ["method", "components", *measures], rows)


def write_outliers(path: str | Path, found: Outliers) -> None:
    """A row for each subject, with its scores and whether it is an outlier."""
    flagged = (found.scores > OUTLIER_SCORE).astype(int).tolist()
    columns = found.subjects, found.distance.tolist(), found.residual.tolist(), found.scores.tolist(), flagged
    write_csv(path, ["subject", "distance", "residual", "score", "outlier"], zip(*columns, strict=True))


def _association_tables(found: Association) -> Tables:
    records = {
        "terms.csv": term_records(found),
        "global.csv": _global_records(found),
        "effects.csv": _effect_records(found),
        "subjects.csv": _subject_records(found),
        "spread.csv": _spread_records(found),
        "people.csv": _person_records(found),
        "coefficients.csv": _coefficient_records(found),
    }
    tables: Tables = {}
    for name, generator in records.items():
        if rows := list(generator):
            tables[name] = list(rows[0]), [[row.get(heading, "") for heading in rows[0]] for row in rows]
    return tables | ({"points.csv": _point_table(found)} if found.has_map else {})


def _known(number: float) -> float | str:
    return "" if np.isnan(number) else number


def term_records(found: Association) -> Iterator[dict[str, object]]:
    for term in found.terms:
        yield {
            "term": term.name,
            "df": term.df,
            "ss": _known(term.sum_of_squares),
            "r_squared": _known(term.r_squared),
            "f": term.f_statistic,
            "p": term.p_value,
            "df_error": term.error_df,
            "p_marginal": _known(term.p_marginal),
        }


def _global_records(found: Association) -> Iterator[dict[str, object]]:
    question = found.question
    for term in found.terms:
        yield {
            "structure": found.structure,
            "variable": term.name,
            "adjusted_for": ", ".join(question.adjustments if question.has_one_variable else term.given),
            "filter": ", ".join(question.where),
            "pairing": found.pairing,
            "alignment": found.alignment,
            "subjects": len(found.subjects),
            "people": found.people,
            "f": term.f_statistic,
            "df_effect": term.df,
            "df_error": term.error_df,
            "p": term.p_value,
            "r_squared": term.partial_r_squared,
            "omega_squared": term.omega_squared.value,
            "omega_squared_low": term.omega_squared.low,
            "omega_squared_high": term.omega_squared.high,
            "significant_points": int(term.points.significant.sum()) if found.has_map else "",
            "permutations": question.permutations,
            "seed": question.seed,
            "p_spread": term.spread.p_value if term.spread else "",
            "response": found.response,
            "left_out": len(found.left_out),
            "joined_on": found.joined_on,
        }


def _effect_records(found: Association) -> Iterator[dict[str, object]]:
    contrasts = ((term, contrast) for term in found.terms for contrast in term.contrasts)
    for number, (term, contrast) in enumerate(contrasts, 1):
        main = "distance_mm" if found.is_shape else "distance" if found.has_map else "difference"
        measures = {main: contrast.distance if found.has_map else contrast.difference}
        measures |= {f"{structure}_volume_ml": change for structure, change in contrast.volumes.items()}
        points = int(contrast.points.significant.sum()) if contrast.points and found.has_map else ""
        for measure, estimate in measures.items():
            yield {
                "number": number,
                "contrast": contrast.label,
                "measure": measure,
                **asdict(estimate),
                "p_holm": contrast.p_value if measure == main else "",
                "significant_points": points if measure == main else "",
                "term": term.name,
            }


def _subject_records(found: Association) -> Iterator[dict[str, object]]:
    columns: dict[str, list[object]] = {}
    for name in dict.fromkeys(name for term in found.terms for name in term.variables):
        variable = found.variables[name]
        shown = [variable.groups[index] for index in variable.values] if variable.groups else variable.values.tolist()
        columns["value" if found.question.has_one_variable else f"value_{name}"] = list(shown)
    columns["left_out"] = [""] * len(found.subjects)
    for term in found.terms:
        if term.scores is not None and found.has_map:
            columns[f"score_{term.name}"] = term.scores.tolist()
        if term.spread:
            columns["distance"] = term.spread.distances.tolist()
    for row, subject in enumerate(found.subjects):
        yield {"subject": subject, **{heading: values[row] for heading, values in columns.items()}}
    for subject, reason in found.left_out.items():
        yield {"subject": subject, "left_out": reason}


def _spread_records(found: Association) -> Iterator[dict[str, object]]:
    for term in found.terms:
        groups = found.variables[term.variables[0]].groups
        if spread := term.spread:
            for first, second in spread.pairs or [(0, group) for group in range(1, len(groups))]:
                yield {
                    "term": term.name,
                    "group_a": groups[first],
                    "group_b": groups[second],
                    "spread_a": spread.deviations[first],
                    "spread_b": spread.deviations[second],
                    "p_holm": spread.pairs.get((first, second), ""),
                }


def _person_records(found: Association) -> Iterator[dict[str, object]]:
    """Each person's own line; for a shape, the root mean square speed of its points along it."""
    if not (growth := found.growth):
        return
    times = found.variables[growth.time].values
    for index, person in enumerate(growth.people):
        own = times[growth.persons == index]
        start, end = own.min(), own.max() if np.ptp(own) else own.max() + 1
        first, last = (found.expected({growth.time: time}, person) for time in (start, end))
        slope = (last - first) / (end - start)
        line = {"rate": float(np.sqrt(np.sum(slope**2) / len(slope)))}
        if not found.has_map:
            line = {"intercept": (first - start * slope).item(), "slope": slope.item()}
        yield {"person": person, "visits": len(own), "first": float(own.min()), "last": float(own.max()), **line}


def _coefficient_records(found: Association) -> Iterator[dict[str, object]]:
    if (growth := found.growth) and growth.coefficients:
        for name, (estimate, error) in growth.coefficients.items():
            yield {"coefficient": name, "estimate": estimate, "standard_error": error}
        (intercepts, both), (_, slopes) = growth.covariance.tolist()
        variances = {"intercept variance": intercepts, "slope variance": slopes, "their covariance": both}
        for name, estimate in (variances | {"residual variance": growth.residual_variance}).items():
            yield {"coefficient": name, "estimate": estimate}


def _point_table(found: Association) -> Table:
    columns = dict(zip("xyz", found.mean.points.T, strict=True))
    for name, values in point_arrays(found).items():
        by_axis = zip((f"{name}_{axis}" for axis in "xyz"), values.T, strict=True)
        columns.update(by_axis if values.ndim == 2 else [(name, values)])
    places = [(part.structure, point) for part in found.parts for point in range(part.stop - part.start)]
    points = zip(places, *(values.tolist() for values in columns.values()), strict=True)
    return ["structure", "point", *columns], ([*place, *row] for place, *row in points)


def _class_tables(found: Classification | None) -> Tables:
    if found is None:
        return {}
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
