"""Each feature through each interface. All run in the folder that ``sweep_inputs`` fills, from files to a result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import shapestudio as ss


@dataclass(frozen=True)
class Feature:
    """``window`` gets a ``window_driver.Driver``. In ``command``, {seed} and {toward} are the scan's clicks."""

    command: str
    api: Callable[[], object]
    window: Callable[[Any], object]


def _clicks() -> list[tuple[float, ...]]:
    return list(map(tuple, np.loadtxt("clicks.txt", delimiter=",").tolist()))


def _segment() -> None:
    seed, toward = _clicks()
    ss.segment(ss.load_coupled_model("hearts.scm"), ss.read_image("scan.mha"), seed, toward)


def _segment_in_window(user: Any) -> None:
    user.open("hearts.scm").go("Segment").open("scan.mha")
    session, (seed, toward) = user.window.session, _clicks()
    session.change("clicks", scan=replace(session.study.scan, seed=seed, toward=toward))
    user.wait().press("run")


def _question() -> Any:
    return ss.read_covariates("table.csv"), ss.Question("group")


def _report() -> None:
    table, question = _question()
    ss.write_report("out.html", ss.Report(ss.load_cohorts("liver"), covariates=table, questions=(question,)))


FEATURES = {
    "Label maps to a cohort": Feature(
        "correspond labels -o out",
        lambda: ss.correspond_shapes(ss.read_shapes("labels")),
        lambda user: user.open("labels").press("run"),
    ),
    "Fit PCA": Feature(
        "fit liver -o out.ssm", lambda: ss.fit(ss.load_cohort("liver")), lambda user: user.open("liver")
    ),
    "Fit the localised model": Feature(
        "fit liver -o out.ssm --method localised",
        lambda: ss.fit(ss.load_cohort("liver"), "localised"),
        lambda user: user.open("liver").settings(method="localised", components=60),
    ),
    "Reconstruct a raw mesh": Feature(
        "reconstruct liver.ssm raw.ply -o out",
        lambda: ss.reconstruct_shapes(ss.load_model("liver.ssm"), ss.read_shapes("raw.ply")),
        lambda user: user.open("liver.ssm").go("Reconstruct").open("raw.ply"),
    ),
    "Complete a fragment": Feature(
        "reconstruct liver.ssm fragment.ply --partial -o out",
        lambda: ss.complete(ss.load_model("liver.ssm"), ss.read_mesh("fragment.ply")),
        lambda user: user.open("liver.ssm").go("Complete").open("fragment.ply"),
    ),
    "Compare four methods": Feature(
        "evaluate liver -o out",
        lambda: ss.evaluate(ss.load_cohort("liver")),
        lambda user: user.open("liver").go("Evaluate").press("run"),
    ),
    "Test and classify groups": Feature(
        "statistics liver --covariates table.csv --compare group -o out",
        lambda: ss.answer(ss.load_cohorts("liver"), *_question()),
        lambda user: user.open("liver").open("table.csv").press("run"),
    ),
    "Report": Feature(
        "report liver --covariates table.csv --compare group -o out.html",
        _report,
        lambda user: user.open("liver").open("table.csv").press("run").export_report(Path("out.html")),
    ),
    "Open a project": Feature(
        "", lambda: ss.cohorts_of(ss.load_project("liver.ssp")), lambda user: user.open("liver.ssp")
    ),
    "Couple three structures": Feature(
        "couple hearts --observed lv --hidden rv,epi -o out.scm",
        lambda: ss.couple(ss.load_cohorts("hearts"), "lv", ["rv", "epi"]),
        lambda user: user.open("hearts/lv", "hearts/rv", "hearts/epi").go("Couple"),
    ),
    "Predict from a mesh": Feature(
        "predict hearts.scm lv.ply -o out",
        lambda: ss.predict(ss.load_coupled_model("hearts.scm"), ss.read_mesh("lv.ply")),
        lambda user: user.open("hearts.scm").open("lv.ply"),
    ),
    "Segment a scan": Feature(
        "segment hearts.scm scan.mha --seed={seed} --toward={toward} -o out",
        _segment,
        _segment_in_window,
    ),
    "Model two phases": Feature(
        "phases ed es -o out",
        lambda: list(map(ss.fit_phases, ss.load_phases(["ed", "es"]).values())),
        lambda user: user.go("Phases").open("ed", "es").press("folders.build"),
    ),
}
