"""Collects a folder for each phase, and brings them into the study."""

from pathlib import Path

from shapestudio.core.ambiguity import ReadOptions
from shapestudio.core.progress import Progress
from shapestudio.core.words import listed
from shapestudio.gui.app.asking import read_asking
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.controls import CollapsibleSection, Entry, allow, button, row
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.models.phases.cohort import PhaseCohort
from shapestudio.study.loading.labels import chosen_structures, named_labels
from shapestudio.study.shapes import Shape
from shapestudio.study.steps.phases import (
    as_phase_cohorts,
    correspond_phases,
    left_out_notes,
    phase_cohorts,
    read_phases,
)

_JOB = "phases"


class PhaseFolders(CollapsibleSection):
    """The list of folders in order of time, and the button that reads them."""

    def __init__(self, context: Context) -> None:
        super().__init__("Phases", folded=bool(context.session.study.phases))
        self._context = context
        self._folders: list[Path] = []
        self.table = TableView(most_rows=6)
        self.structures = Entry("Optional: lv=3, epi=2+3", lambda: None)
        self.build = button("Read and correspond", self._build, primary=True)
        buttons = row(
            button("Add…", lambda: context.browse_folder("Add the next phase's folder")),
            button("Earlier", self._move_up),
            button("Remove", self._remove),
        )
        self.add(buttons, ("Structures", self.structures), self.build, self.table)

    def refresh(self) -> None:
        """Show the folders, and whether they can be read now."""
        self.table.fill(["In order of time"], [Row([folder.name], folder) for folder in self._folders])
        if self._context.jobs.running(_JOB):
            allow(self.build, "Wait for it, or cancel it")
        else:
            allow(self.build, "" if len(self._folders) > 1 else "Add two folders or more")

    def take(self, paths: list[Path]) -> bool:
        """Claim a drop that is all folders."""
        if claimed := bool(paths) and all(path.is_dir() for path in paths):
            self._folders = list(dict.fromkeys([*self._folders, *paths]))
            self.unfold()
            self.refresh()
        return claimed

    def _move_up(self) -> None:
        if self.table.key and (index := self._folders.index(self.table.key)):
            self._folders.insert(index - 1, self._folders.pop(index))
            self.refresh()

    def _remove(self) -> None:
        self._folders = [folder for folder in self._folders if folder != self.table.key]
        self.refresh()

    def _build(self) -> None:
        session, folders, text = self._context.session, list(self._folders), self.structures.text()
        points = session.study.points
        question = f"The study has the phases of {listed(session.study.phases)}. Replace them?"
        if session.study.phases and not self._context.dialogs.decide(question, "Replace"):
            return

        def work(options: ReadOptions, progress: Progress) -> tuple[dict[str, PhaseCohort], list[Shape]]:
            loaded = read_phases(folders, _parsed(text), progress.part(0.0, 0.2), options)
            phases = {name: each.shapes for name, each in loaded.items()}
            cohorts = as_phase_cohorts(phases) or phase_cohorts(
                correspond_phases(phases, points, progress.part(0.2, 1.0))
            )
            return cohorts, [shape for shapes in phases.values() for shape in shapes]

        def done(found: tuple[dict[str, PhaseCohort], list[Shape]]) -> None:
            cohorts, shapes = found
            self._context.notify(left_out_notes(shapes, cohorts))
            self.unfold(False)
            sources = tuple(dict.fromkeys([*session.study.other_sources, *(shape.source for shape in shapes)]))
            session.change("reading the phases", phases=cohorts, other_sources=sources)

        read_asking(self._context, _JOB, "Reading the phases", work, done)
        self.refresh()


def _parsed(text: str) -> dict[str, str]:
    return chosen_structures([named_labels(part) for part in text.split(",") if part.strip()])
