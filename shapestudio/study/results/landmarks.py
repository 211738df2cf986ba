"""Every subject's landmarks. They are transferred again whenever they are missing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort
from shapestudio.study.anatomy.transfer import transferred
from shapestudio.study.anatomy.transferred import TransferredLandmarks
from shapestudio.study.results.kind import CurrentResult, ResultKind, Task
from shapestudio.study.status import cohort_fingerprint
from shapestudio.study.steps.landmarks import recipients_of

SECTION = "Landmarks"
_FINGERPRINTS: WeakKeyDictionary[Cohort, str] = WeakKeyDictionary()


def _fingerprint(cohort: Cohort) -> str:
    """Of the whole shapes, since neither a region nor a frame moves a landmark."""
    if cohort not in _FINGERPRINTS:
        _FINGERPRINTS[cohort] = cohort_fingerprint(replace(cohort.unrestricted, frame=None))
    return _FINGERPRINTS[cohort]


def _inputs(task: Task[None]) -> tuple[object, str]:
    """What the transfer reads, and apart from that the corrections."""
    sources, made = task.study.landmark_sources, task.study.corresponded
    cohorts = [*task.single_structures.cohorts.values(), *(made.registered.cohorts.values() if made else ())]
    shapes = [(each.structure, _fingerprint(each), each.left_out) for each in cohorts]
    return (shapes, replace(sources, moved={}).fingerprint), sources.fingerprint


def _transfer(task: Task[None], progress: Progress) -> TransferredLandmarks:
    sources, before = task.study.landmark_sources, LANDMARKS.latest(task.study)
    if before and isinstance(before.inputs, tuple) and before.inputs[0] == _inputs(task)[0]:
        return replace(before.value, moved=sources.moved)
    return transferred(sources, recipients_of(task.study, task.status), progress)


def _script(results: Sequence[CurrentResult[None, TransferredLandmarks]]) -> Iterator[str]:
    for _ in results:
        yield 'ss.write_landmarks(out / "landmarks", ss.transfer_landmarks(study))\n'


LANDMARKS = ResultKind[None, TransferredLandmarks](
    "landmarks",
    "Transferring landmarks",
    inputs=_inputs,
    compute=_transfer,
    stored={"TransferredLandmarks": TransferredLandmarks},
    script=_script,
    report="shapestudio.figures.report.anatomy:landmark_chapters",
    section=SECTION,
    disposable=True,
)
