"""Leave-one-subject-out errors of the models of shapes over time."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from shapestudio.analysis.evaluation.reconstruction import Evaluation, evaluate_parts
from shapestudio.core.progress import SILENT, Progress
from shapestudio.geometry.procrustes import Alignment
from shapestudio.models.folds import deal_folds, people_of, training_size
from shapestudio.models.phases.cohort import PhaseCohort
from shapestudio.models.phases.methods import PHASE_METHODS, phase_method

# The tensor methods are fitted anew for every count and subject, so the default takes few counts.
_DEFAULT_COUNTS = (1, 5, 10, 15)


def evaluate_phases(
    cohort: PhaseCohort,
    methods: Iterable[str] = PHASE_METHODS,
    components: int | Iterable[int] | None = None,
    align: Alignment = "rigid",
    progress: Progress = SILENT,
    folds: int | None = None,
    people: Mapping[str, str] | None = None,
) -> dict[str, Evaluation]:
    """Cross-validate the models of shapes over time.

    All of a person's phases are held out together, and share one set of coefficients.

    Parameters
    ----------
    cohort : PhaseCohort
    methods : iterable of {"tucker", "parafac", "pca"}
    components : int or iterable of int, optional
        By default 1, 5, 10 and 15, as far as the cohort supports them.
    align, progress, folds, people
        As for ``evaluate``.

    Returns
    -------
    dict of str to Evaluation
        The errors at each phase.
    """
    chosen = {
        name: phase_method(name, len(cohort.phases)) for name in ([methods] if isinstance(methods, str) else methods)
    }
    if components is None:
        most = training_size(deal_folds(people_of(cohort.joined, people), folds)) - 1
        components = {max(min(count, most), 1) for count in _DEFAULT_COUNTS}
    names = [f"{cohort.structure} {phase}" for phase in cohort.phases]
    evaluations = evaluate_parts(
        cohort.joined, names, chosen.values(), components, align, True, progress, folds, people
    )
    # The four-way methods have the listed ones' names and labels, and a project can store no function.
    return {
        phase: replace(each, errors={name: replace(own, variant=None) for name, own in each.errors.items()})
        for phase, each in zip(cohort.phases, evaluations, strict=True)
    }
