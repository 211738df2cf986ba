"""Leave-one-subject-out errors of the models of shapes over time."""

from collections.abc import Iterable

from shapestudio.analysis.evaluation.reconstruction import Evaluation, evaluate_parts
from shapestudio.core.progress import SILENT, Progress
from shapestudio.geometry.procrustes import Alignment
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
) -> dict[str, Evaluation]:
    """The errors at each phase. All of a subject's phases are held out together, and share its coefficients."""
    chosen = {
        name: phase_method(name, len(cohort.phases)) for name in ([methods] if isinstance(methods, str) else methods)
    }
    if components is None:
        components = {max(min(count, len(cohort.subjects) - 2), 1) for count in _DEFAULT_COUNTS}
    names = [f"{cohort.structure} {phase}" for phase in cohort.phases]
    evaluations = evaluate_parts(cohort.joined, names, chosen.values(), components, align, True, progress)
    return dict(zip(cohort.phases, evaluations, strict=True))
