"""A study as a Python script that computes its numbers again."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from shapestudio.core.errors import ShapeStudioError
from shapestudio.formats.atomic import write_bytes
from shapestudio.models.fit import most_components
from shapestudio.study.export.results import file_name
from shapestudio.study.results import COUPLED_EVALUATION_RESULT, coupling_inputs, current_answers, current_evaluations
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
    """Writes ``<name>.data.ssp`` beside it: the study without its results, which later edits do not touch."""
    path, cohort_status = Path(path), cohort_status_of(study)
    if not cohort_status.cohorts:
        raise ShapeStudioError("a script needs a corresponded cohort")
    data = path.with_suffix(f".data{PROJECT_SUFFIX}")
    save_project(data, replace(study, results={}, scan=None))
    opening = _OPENING.format(version=version("shapestudio"), results=f"{path.stem}_results", data=data.name)
    write_bytes(path, "\n".join([opening, *_steps(study, cohort_status)]).encode())


def _steps(study: Study, cohort_status: CohortStatus) -> Iterator[str]:
    """Every name goes through ``repr``, so none can become code."""
    settings = study.settings
    shared = f"align={settings.alignment!r}, centred={settings.centred!r}"
    for name, cohort in cohort_status.cohorts.items():
        count = min(settings.components, most_components(cohort, settings.method))
        yield (
            f"model = ss.fit(cohorts[{name!r}], {settings.method!r}, {count!r}, {shared})\n"
            f"ss.save_model(out / {file_name(name) + '.ssm'!r}, model)\n"
            f"ss.write_scores(out / {file_name(name) + '_scores.csv'!r}, model, cohorts[{name!r}])\n"
        )
    if evaluations := current_evaluations(study, cohort_status):
        comparison, names = study.comparison, [each.structure for each in evaluations]
        people = {
            name: person for each in evaluations for name, person in zip(each.subjects, each.people, strict=False)
        } or None
        counts = range(1, comparison.most_components + 1)
        yield (
            f"people = {people!r}\n"
            "evaluations = [\n"
            f"    ss.evaluate(cohorts[name], {comparison.methods!r}, {counts!r}, {shared}, people=people)\n"
            f"    for name in {names!r}\n]\n"
            'ss.write_evaluations(out / "evaluation", evaluations)\n'
            'ss.save_chart(out / "evaluation" / "errors.png", ss.error_chart(evaluations))\n'
            "for evaluation in evaluations:\n    print(evaluation.structure, ss.verdict(evaluation))\n"
        )
    for number, found in enumerate(current_answers(study, cohort_status), 1):
        yield (
            f"question = ss.{found.association.question!r}\n"
            f"answer = ss.answer(cohorts, study.covariates, question, {settings.method!r})\n"
            f'ss.write_answers(out / "statistics_{number}", [answer])\n'
            "print(*answer.sentences)\n"
        )
    coupled = study.results.get(COUPLED_EVALUATION_RESULT)
    if coupled and coupled.inputs == coupling_inputs(study, cohort_status):
        done = coupled.value
        yield (
            "coupled = ss.evaluate_coupled(\n"
            f"    cohorts, {done.observed!r}, {done.hidden!r}, {done.methods!r},\n"
            f"    components={done.counts!r}, with_click={done.with_click!r}, folds={done.folds!r},\n)\n"
            'ss.write_coupled_evaluation(out / "coupled", coupled)\n'
        )
