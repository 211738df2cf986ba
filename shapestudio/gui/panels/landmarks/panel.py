"""Landmarks that are placed once, and every subject's that follow from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.anatomical_frame import AnatomicalFrame
from shapestudio.core.arrays import Array
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import Progress
from shapestudio.core.shapes import Cohort, Surface
from shapestudio.figures.scenes.anatomy import aligned_gallery, landmark_cell
from shapestudio.figures.scenes.scene import Scene
from shapestudio.geometry.anatomy.frames import standing_mean
from shapestudio.geometry.procrustes import best_pose
from shapestudio.gui.app.asking import read_asking
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.panels.correspond.landmarking import are_landmark_files
from shapestudio.gui.panels.landmarks.tables import LANDMARK_HEADER, SUBJECT_HEADER, landmark_rows, subject_rows
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Dropdown, Text, allow, button, row, sentence
from shapestudio.gui.widgets.pager import Pager
from shapestudio.gui.widgets.table import TableView
from shapestudio.study.anatomy.anchored import anchored
from shapestudio.study.anatomy.reading import read_sources
from shapestudio.study.anatomy.sources import NO_LANDMARKS, LandmarkSources, MarkedShape
from shapestudio.study.anatomy.transfer import Recipient
from shapestudio.study.anatomy.transferred import TransferredLandmarks
from shapestudio.study.export.landmarks import LANDMARK_FORMATS, write_landmarks, write_marked_mean
from shapestudio.study.results.landmarks import LANDMARKS
from shapestudio.study.state import Study
from shapestudio.study.status import CohortStatus
from shapestudio.study.steps.landmarks import (
    new_landmark_name,
    recipients_of,
    with_landmark_on_mean,
    with_landmark_on_subject,
)

_VIEWS = {"mean": "The mean shape", "gallery": "Every subject", "subject": "One subject"}
_CLICKS = {"add": "Adds a landmark", "move": "Moves the chosen landmark", "": "Does nothing"}


@dataclass(frozen=True, eq=False)
class _Shapes:
    """One structure's whole ``cohort``, its ``mean`` as it stands, and its ``subjects``."""

    cohort: Cohort
    standing: AnatomicalFrame
    mean: Surface
    subjects: Mapping[str, Recipient]

    @classmethod
    def of(cls, study: Study, status: CohortStatus, structure: str) -> "_Shapes":
        recipients = recipients_of(study, status)
        standing = standing_mean(cohort := recipients.cohorts[structure])
        return cls(cohort, standing, Surface(standing.points, standing.faces), recipients.of(structure))


class LandmarksPanel(Panel):
    shares = (0.5, 0.28)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._shapes: _Shapes | None = None
        self._marked: MarkedShape | None = None
        self._found: TransferredLandmarks | None = None
        self._subject = ""
        self.load, self.clear = button("Load…", self._browse, primary=True), button("Clear all", self._clear)
        self.clicking, self.view = Dropdown(self.refresh, _CLICKS), Dropdown(self.refresh, _VIEWS)
        self.clicking.select("" if self.session.study.landmark_sources.names else "add")
        self.landmarks = TableView(lambda _: self.refresh(), most_rows=7)
        self.rename, self.remove = button("Rename…", self._rename), button("Remove", lambda: self._set_name(""))
        self.put_back = button("Put it back", self._put_back)
        self._pager, self.verdict = Pager(self.refresh), Text(kind="finding")
        self._notes = Text()
        self.below = self.subjects = TableView(self._look_at)
        self.stack(
            CollapsibleSection("Landmarks").add(
                row(self.load, self.clear),
                ("Show", self.view),
                ("A click", self.clicking),
                self.landmarks,
                row(self.rename, self.remove, self.put_back),
                self._pager,
            ),
            self.verdict,
            self._notes,
        )

    def refresh(self) -> None:
        session, status = self.session, self.session.cohort_status
        study, structure = session.study, session.structure
        sources, self._shapes, self._marked, self._found = study.landmark_sources, None, None, None
        if status is None:
            return
        if sources.names and session.singles.cohorts:
            self._found = session.ensure(LANDMARKS)
        state = session.result(LANDMARKS)
        last = state.value if sources.names and not state.failure else None
        self._list(last, sentence(state.failure))
        if structure not in session.singles.cohorts:
            self.view3d.say(sentence(session.obstacle()) or "Choose one structure whose shapes are in correspondence.")
            return
        self._shapes = session.need(
            "landmark shapes", (status, structure), "", lambda _: _Shapes.of(study, status, structure)
        )
        if self._shapes and (scene := self._scene(self._shapes, status, last)):
            self.view3d.show_scene(scene)

    def picked(self, key: Any, point: Array) -> None:
        session, shapes, action = self.session, self._shapes, self.clicking.value
        if self.view.value == "gallery":
            self._look_at(key)
        elif shapes and action and (name := self._name_to_place(action)):
            label = f"{'placing' if action == 'add' else 'moving'} {name}"
            if self.view.value == "mean":
                self._edit(label, lambda study: with_landmark_on_mean(study, shapes.cohort, shapes.mean, name, point))
            elif own := shapes.subjects.get(key):
                point = best_pose(own.fit.points, shapes.mean.points).inverse().apply(point)
                self._edit(label, lambda study: with_landmark_on_subject(study, own.shape, name, point))
            self.landmarks.select(name)
            session.changed.emit()

    def take(self, paths: list[Path]) -> bool:
        if claimed := bool(self.session.singles.cohorts) and are_landmark_files(paths):
            self._read(paths)
        return claimed

    def exports(self) -> dict[str, Action]:
        found, marked, inputs = self._found, self._marked, self.session.study.sources
        offers: dict[str, Action] = {}
        for kind, title in LANDMARK_FORMATS.items() if found else ():

            def write(folder: Path, _: Progress, kind: str = kind) -> None:
                assert found
                write_landmarks(folder, found, kind, inputs)

            offers[f"Landmarks as {title}…"] = partial(self.exporter.folder, "Export the landmarks", f"*.{kind}", write)
        if marked and marked.landmarks:
            offers["The mean and its landmarks…"] = lambda: self.exporter.folder(
                "Export the mean", "mean.*", lambda folder, _: write_marked_mean(folder, marked, inputs)
            )
        return offers

    def _list(self, found: TransferredLandmarks | None, failure: str) -> None:
        sources, structure = self.session.study.landmark_sources, self.session.structure
        self.landmarks.fill(LANDMARK_HEADER, landmark_rows(sources, found, structure))
        self.subjects.fill(SUBJECT_HEADER, subject_rows(found, structure) if found else [])
        self.subjects.select(self._subject if self.view.value == "subject" else None)
        self.show_below(bool(found))
        start = "Click on the mean, or load the landmarks of one or more subjects."
        self.verdict.say(failure or (found.verdict() if found else "" if sources.names else start))
        self._notes.say("\n".join(found.notes) if found else "")
        allow(self.load, "" if self.session.singles.cohorts else "This needs shapes in correspondence")
        allow(self.clear, "" if sources.names else "There are no landmarks")
        for each in (self.rename, self.remove):
            allow(each, "" if self.landmarks.key else "Choose a landmark")
        is_moved = self.view.value == "subject" and self.landmarks.key in sources.moved.get(self._subject, {})
        allow(self.put_back, "" if is_moved else "Choose a subject, and a landmark that you have moved on it")

    def _scene(self, shapes: _Shapes, status: CohortStatus, found: TransferredLandmarks | None) -> Scene | None:
        session, study, chosen = self.session, self.session.study, self.landmarks.key or ""
        structure, colour, sources = shapes.cohort.structure, session.colour(), study.landmark_sources

        def on_mean(_: Progress) -> MarkedShape:
            if not sources.names:
                return MarkedShape(shapes.mean, {})
            recipients = recipients_of(study, status)
            anchors = anchored(sources, recipients.cohorts, recipients.originals)
            points = anchors.at(structure, shapes.mean.points)
            return MarkedShape(shapes.mean, dict(zip(anchors.names_on(structure), points, strict=True)))

        self._marked = session.need("marked mean", (shapes, sources), "", on_mean)
        page = self._pager.page_of(list(shapes.subjects) if self.view.value == "gallery" else [])
        if self.view.value == "mean":
            if not (self._marked or session.failure("marked mean")):
                return None
            cell = landmark_cell(shapes.mean, self._marked.landmarks if self._marked else {}, colour, chosen)
            anatomical = shapes.standing.anatomical
            return Scene((cell,), caption=f"Mean {structure}", framing=structure, anatomical=anatomical)
        if self.view.value == "subject":
            self._subject = self._subject if self._subject in shapes.subjects else next(iter(shapes.subjects))
            page = [self._subject]

        def gallery(progress: Progress) -> Scene:
            subjects = {}
            for subject in page:
                own = shapes.subjects[subject]
                marks = found.of(subject) if found and subject in found.subjects else {}
                here = (name for name in marks if found and found.structures[found.names.index(name)] == structure)
                subjects[subject] = own.shape.surface, own.fit.points, {n: own.shape.placed(marks[n]) for n in here}
            return aligned_gallery(subjects, shapes.standing, colour, chosen, progress)

        return session.need("landmark gallery", (shapes, page, found, colour, chosen), "", gallery)

    def _name_to_place(self, action: str) -> str:
        """Empty, with a notice, if the click cannot move the chosen landmark."""
        sources, name = self.session.study.landmark_sources, self.landmarks.key
        if action == "add":
            return new_landmark_name(sources)
        if not name:
            self.context.notify(["First choose the landmark to move, in the list."])
        elif self.view.value == "mean" and any(name in own for own in sources.of_subjects.values()):
            self.context.notify([f"{name} comes from subjects, so move it on one of those."])
            return ""
        return name or ""

    def _edit(self, label: str, edit: Callable[[Study], Study]) -> None:
        try:
            self.session.edit(label, edit(self.session.study))
        except ShapeStudioError as error:
            self.context.notify([sentence(str(error))])

    def _look_at(self, subject: str) -> None:
        self._subject = subject
        self.view.select("subject")
        self.clicking.select("" if self.clicking.value == "add" else self.clicking.value)
        self.refresh()

    def _browse(self) -> None:
        if paths := self.context.dialogs.files("Open the landmarks of one or more subjects, or of the mean"):
            self._read(paths)

    def _read(self, paths: list[Path]) -> None:
        study, status = self.session.study, self.session.cohort_status

        def read(options: ReadOptions, _: Progress) -> LandmarkSources:
            recipients = recipients_of(study, status)
            return read_sources(paths, recipients.cohorts, recipients.originals, options)

        def add(sources: LandmarkSources) -> None:
            now = self.session.study
            self.clicking.select("")
            self.session.change(
                "loading landmarks",
                landmark_sources=now.landmark_sources.joined(sources),
                other_sources=(*now.other_sources, *sources.paths),
            )

        read_asking(self.context, f"reading {paths}", "Reading landmarks", read, add)

    def _clear(self) -> None:
        self.session.change("clearing the landmarks", landmark_sources=NO_LANDMARKS)

    def _rename(self) -> None:
        if self.landmarks.key and (new := self.context.dialogs.text("Rename the landmark", "Name", self.landmarks.key)):
            self._set_name(new)

    def _set_name(self, new: str) -> None:
        """An empty name removes the chosen landmark."""
        if old := self.landmarks.key:
            label = f"{'renaming' if new else 'removing'} {old}"
            self._edit(label, lambda study: replace(study, landmark_sources=study.landmark_sources.renamed(old, new)))

    def _put_back(self) -> None:
        subject, name = self._subject, self.landmarks.key
        self._edit(
            f"putting {name} back",
            lambda study: replace(study, landmark_sources=study.landmark_sources.with_moved(subject, name, None)),
        )
