"""Asymmetry and clusters in plain words, and as the tables that the window and the report show."""

from collections.abc import Iterator
from math import isnan

import numpy as np

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE
from shapestudio.analysis.morphometrics.asymmetry import Asymmetry
from shapestudio.analysis.morphometrics.clusters import Clusters
from shapestudio.analysis.morphometrics.procrustes_anova import ERROR, INDIVIDUAL, INTERACTION, SIDE
from shapestudio.core.arrays import lengths
from shapestudio.core.words import listed

# Hennig's (2008) rule of thumb for the Jaccard overlap of a stable cluster.
STABLE = 0.75
# With fewer individuals, not even differences that all go one way have a chance below 5%.
_MIN_FOR_SIGNIFICANCE = 6
_FEW_FOR_CLUSTERS = 20
_TERMS = {
    INDIVIDUAL: "Individual",
    SIDE: "Side (directional)",
    INTERACTION: "Individual × side (fluctuating)",
    ERROR: "Measurement error",
}
# Headings, and rows.
TextTable = tuple[list[str], list[list[str]]]


def asymmetry_findings(found: Asymmetry) -> Iterator[str]:
    """Directional asymmetry, fluctuating asymmetry, size, and the most asymmetric individual."""
    side, interaction, count = found.term(SIDE), found.term(INTERACTION), len(found.subjects)
    what = "from its mirror image" if found.symmetry == "object" else "between left and right"
    yield (
        f"In {count:,} individuals, the shape of {found.structure} differs {what} by a median of "
        f"{np.median(found.total):.3g} mm (root mean square over the points); most in "
        f"{found.subjects[found.total.argmax()]}, by {found.total.max():.3g} mm."
    )
    test, contrast = f"F = {side.f:.2f}, p = {side.p:.2g}", found.directional.contrasts[0]
    if side.p <= SIGNIFICANCE:
        points = found.directional.terms[0].points.significant
        where = f"It is significant at {points.sum():,} of {len(points):,} points."
        yield (
            f"There is directional asymmetry: the sides differ the same way across individuals ({test}), by "
            f"{contrast.distance.value:.3g} mm (95% CI {contrast.distance.low:.3g} to {contrast.distance.high:.3g}) "
            f"and at most {lengths(contrast.displacement).max():.3g} mm. "
            + (where if points.any() else "No single point shows it clearly.")
        )
    elif count < _MIN_FOR_SIGNIFICANCE:
        yield (
            f"Directional asymmetry is {side.r_squared:.1%} of the variation ({test}). With fewer than "
            f"{_MIN_FOR_SIGNIFICANCE} individuals, no effect can reach significance."
        )
    else:
        yield f"No directional asymmetry was found: the sides do not clearly differ in one direction ({test})."
    size = (
        f"Fluctuating asymmetry, each individual's own difference, is {np.sqrt(np.mean(found.fluctuation**2)):.3g} mm "
        f"and {interaction.r_squared:.1%} of the variation."
    )
    if found.terms[-1].term != ERROR:
        yield f"{size} It includes measurement error, which only repeated measurements can tell from it."
    elif isnan(interaction.p):
        yield f"{size} Too few individuals were measured twice to test it against measurement error."
    else:
        verdict = "exceeds" if interaction.p <= SIGNIFICANCE else "is not clearly more than"
        yield f"{size} It {verdict} measurement error (F = {interaction.f:.2f}, p = {interaction.p:.2g})."
    if found.size_differences is not None:
        larger = float(found.size_differences.mean())
        yield f"On average the right side differs in size from the left by {larger:+z.2%} (p = {found.p_size:.2g})."


def cluster_findings(found: Clusters) -> Iterator[str]:
    """Whether there are clusters; and their sizes, distance and stability."""
    who, test = f"The {len(found.subjects):,} shapes of {found.structure}", f"p = {found.p_value:.2g}"
    if found.supported > 1:
        yield f"{who} fall into {found.supported} clusters with gaps between them ({test} against one Gaussian cloud)."
    elif found.p_value <= SIGNIFICANCE:
        yield (
            f"No clusters were found. {who} are not one Gaussian cloud ({test}), but no clear gaps divide them: "
            "they vary continuously."
        )
    else:
        yield f"No clusters were found. {who} are consistent with one Gaussian cloud ({test})."
    if found.supported == 1 and len(found.leaves) < _FEW_FOR_CLUSTERS:
        yield "With so few subjects, only very distinct kinds would show."
    if found.count != found.supported:
        yield f"They were divided into {found.count} as asked, which the data do not favour."
    if found.count == 1:
        return
    gaps = [np.sqrt(np.mean(lengths(a - b) ** 2)) for n, a in enumerate(found.means) for b in found.means[:n]]
    yield (
        f"The clusters have {listed(map(str, found.sizes), most=found.count)} subjects, and their mean shapes are at "
        f"least {min(gaps):.3g} mm apart (root mean square over the points)."
    )
    shaky = [str(number) for number, overlap in enumerate(found.stability, 1) if overlap < STABLE]
    verdict = f"Not stable, being below {STABLE}: cluster {listed(shaky, most=8)}." if shaky else "All are stable."
    overlaps = listed((f"{overlap:.2f}" for overlap in found.stability), most=found.count)
    yield f"When the subjects are resampled, the clusters come back with overlaps of {overlaps}. {verdict}"


def anova_table(found: Asymmetry) -> TextTable:
    """A row for each term."""
    rows = [
        [
            _TERMS[row.term],
            str(row.df),
            f"{row.ss:.6g}",
            f"{row.r_squared:.3f}",
            _text(row.f, ".2f"),
            _text(row.p, ".2g"),
        ]
        for row in found.terms
    ]
    return ["Term", "df", "SS", "R²", "F", "p"], rows


def score_table(found: Asymmetry) -> TextTable:
    """A row for each individual, the most asymmetric first."""
    scores = found.total, found.fluctuating, found.along_mean
    rows = [[found.subjects[row], *(f"{each[row]:.3g}" for each in scores)] for row in np.argsort(-found.total)]
    return ["Individual", "In all (mm)", "Fluctuating (mm)", "Along the mean (mm)"], rows


def cluster_table(found: Clusters) -> TextTable:
    """A row for each cluster."""
    rows = [
        [str(number), f"{size:,}", _text(overlap, ".2f")]
        for number, (size, overlap) in enumerate(zip(found.sizes, found.stability, strict=True), 1)
    ]
    return ["Cluster", "Subjects", "Stability"], rows


def _text(number: float, form: str) -> str:
    return "" if isnan(number) else format(number, form)
