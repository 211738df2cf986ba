"""A study as a Python script that computes its numbers again."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.file_names import file_names
from shapestudio.formats.atomic import write_bytes
from shapestudio.models.fit import most_components
from shapestudio.study.results.registry import result_kinds
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus, cohort_status_of
from shapestudio.study.storage.project import PROJECT_SUFFIX, save_project

_OPENING = '''"""Computes a study's numbers again, from its corresponded shapes. Written by ShapeStudio {version}."""

from pathlib import Path

import shapestudio as ss

here = Path(__file__).parent
out = here / {results!r}
study = ss.load_project(here / {data!r})
cohorts = ss.cohorts_of(study)
'''


def write_script(path: str | Path, study: Study) -> None:
    """Write a Python script that computes a study's models and current results again.

    Parameters
    ----------
    path : str or Path
        ``<name>.data.ssp`` is written beside it: the study, which later edits do not touch. Of its results it
        keeps only those that a question may use as covariates.
    study : Study
    """
    path, cohort_status = Path(path), cohort_status_of(study)
    if not cohort_status.cohorts:
        raise ShapeStudioError("a script needs a corresponded cohort")
    data = path.with_suffix(f".data{PROJECT_SUFFIX}")
    offering = {kind.tag for kind in result_kinds() if kind.offers}
    offered = {key: result for key, result in study.results.items() if key[0] in offering}
    save_project(data, replace(study, results=offered, scan=None, scans=(), trained_file=None))
    opening = _OPENING.format(version=version("shapestudio"), results=f"{path.stem}_results", data=data.name)
    write_bytes(path, "\n".join([opening, *_steps(study, cohort_status)]).encode())


def _steps(study: Study, cohort_status: CohortStatus) -> Iterator[str]:
    """Every name goes through ``repr``, so none can become code."""
    settings = study.settings
    shared = f"align={settings.alignment!r}, centred={settings.centred!r}"
    stems = file_names(cohort_status.cohorts)
    for name, cohort in cohort_status.cohorts.items():
        count = min(settings.components, most_components(cohort, settings.method))
        yield (
            f"model = ss.fit(cohorts[{name!r}], {settings.method!r}, {count!r}, {shared})\n"
            f"ss.save_model(out / {stems[name] + '.ssm'!r}, model)\n"
            f"ss.write_scores(out / {stems[name] + '_scores.csv'!r}, model, cohorts[{name!r}])\n"
        )
    for kind in result_kinds():
        if kind.script:
            yield from kind.script(kind.current(study, cohort_status))
