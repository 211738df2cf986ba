"""Landmark data: the links between the points, and the points that were estimated."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

from shapestudio.analysis.morphometrics.links import nearest_links
from shapestudio.analysis.morphometrics.point_names import point_names
from shapestudio.core.arrays import Array, lengths
from shapestudio.core.shapes import Cohort
from shapestudio.core.words import ESTIMATED, counted, listed
from shapestudio.figures.scenes.points import point_scene
from shapestudio.formats.tables.delimited import write_csv
from shapestudio.geometry.procrustes import align_shapes, best_pose
from shapestudio.gui.panels.base import Context, Panel
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Text, allow, button, row
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.study.loading.point_pairs import read_pairs
from shapestudio.study.loading.point_shapes import in_order_of

# Finding the nearest among more points than this would hold up the window.
_MAX_FOR_NEAREST = 1000


class PointsPanel(Panel):
    """Two clicks join two points of the mean shape, or part them. A specimen's row shows its estimated points."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._structure = self._subject = ""
        self._first: int | None = None
        self._shown: Array | None = None
        self.note, self._estimates_note = Text(lines=3), Text()
        self.in_order = button("In order", lambda: self._link(pairwise(range(len(self._points())))))
        self.nearest = button("Nearest", lambda: self._link(nearest_links(self._points())))
        self.open, self.clear = button("From a table…", self._open), button("Remove all", lambda: self._link(()))
        self.estimates = TableView(self._show, most_rows=10)
        self.stack(
            CollapsibleSection("Links").add(self.note, row(self.in_order, self.nearest), row(self.open, self.clear)),
            CollapsibleSection("Estimated points").add(self._estimates_note, self.estimates),
        )

    def refresh(self) -> None:
        session, cohort = self.session, self._landmarks()
        if session.cohort_status is None:
            return
        if session.structure != self._structure:
            self._structure, self._subject, self._first = session.structure, "", None
        estimated = self._estimated(cohort) if cohort else {}
        self._subject = self._subject if self._subject in estimated else ""
        self._shown = self._points_to_show(cohort) if cohort else None
        why_not = "" if cohort else "This step is for landmark data, which has points and no surface."
        for control in (self.in_order, self.open, self.clear):
            allow(control, why_not or ("Wait for the mean shape." if self._shown is None else ""))
        is_small = self._shown is not None and len(self._shown) <= _MAX_FOR_NEAREST
        allow(self.nearest, "" if is_small else why_not or f"This is for up to {_MAX_FOR_NEAREST:,} points.")
        self.note.say(
            why_not
            or f"Click two points to join them by a line, or to part them. There are {len(self._links())} so far."
        )
        self._list(cohort, estimated)
        if not cohort or self._shown is None:
            self.show_mean()
        elif self._subject:
            self.view3d.show_scene(point_scene(cohort, self._shown, estimated[self._subject], self._subject, ESTIMATED))
        else:
            held = () if self._first is None else (self._first,)
            self.view3d.show_scene(point_scene(cohort, self._shown, held, f"Mean {cohort.structure}"))

    def leave(self) -> None:
        self._first = None

    def picked(self, key: object, point: Array) -> None:
        if self._shown is None:
            return
        first, clicked = self._first, int(lengths(self._shown - point).argmin())
        self._first, self._subject = (clicked if first is None else None), ""
        if first is None or first == clicked:
            self.refresh()
        else:
            self._link(sorted({tuple(sorted(pair)) for pair in self._links()} ^ {tuple(sorted((first, clicked)))}))

    def exports(self) -> dict[str, Action]:
        if not (links := self.session.study.links.get(self.session.structure)):
            return {}
        return {
            "Links…": lambda: self.exporter.table(
                "Export the links", "links", lambda path, _: write_csv(path, ["from", "to"], links)
            )
        }

    def _landmarks(self) -> Cohort | None:
        cohort = self.session.cohort
        return (
            cohort if cohort and not len(cohort.faces) and cohort.structure in self.session.study.structures else None
        )

    def _points(self) -> Array:
        assert self._shown is not None
        return self._shown

    def _links(self) -> list[list[int]]:
        cohort = self._landmarks()
        return [] if cohort is None or cohort.links is None else cohort.links.tolist()

    def _estimated(self, cohort: Cohort) -> dict[str, tuple[int, ...]]:
        own = (
            each for each in self.session.study.shapes if each.structure == cohort.structure and each.estimated_points
        )
        shapes = (in_order_of(each, cohort.point_labels) for each in own if each.subject in cohort.subjects)
        return {shape.subject: shape.estimated_points for shape in shapes if not cohort.region}

    def _points_to_show(self, cohort: Cohort) -> Array | None:
        """The chosen specimen where the mean lies, so that the camera can stay."""
        mean = self.session.need("mean points", self.session.fingerprint, "", lambda _: _mean(cohort))
        if mean is None or not self._subject:
            return mean
        points = cohort.surface(self._subject).points
        return best_pose(points, mean).apply(points)

    def _list(self, cohort: Cohort | None, estimated: dict[str, tuple[int, ...]]) -> None:
        names = point_names(cohort) if cohort else ()
        rows = [Row([name, listed((names[n] for n in own), most=len(own))], name) for name, own in estimated.items()]
        self.estimates.fill(["Specimen", "Points"], [Row(["Mean shape", ""], ""), *rows] if rows else [])
        self.estimates.select(self._subject)
        self.estimates.setVisible(bool(rows))
        self._estimates_note.say(
            f"Points were estimated in {counted(len(rows), 'specimen')}. Choose one to see them."
            if rows
            else "None. Where a specimen lacks a point, you are asked what to do as its file opens."
        )

    def _show(self, subject: str) -> None:
        self._subject, self._first = subject, None
        self.refresh()

    def _link(self, pairs: Iterable[Sequence[int]]) -> None:
        if cohort := self._landmarks():
            names = point_names(cohort)
            self._keep(cohort.structure, tuple((names[first], names[second]) for first, second in pairs))

    def _keep(self, structure: str, links: tuple[tuple[str, str], ...]) -> None:
        self.session.change("change of links", links={**self.session.study.links, structure: links})

    def _open(self) -> None:
        if (cohort := self._landmarks()) and (paths := self.context.dialogs.files("Open a table of links")):
            keep = partial(self._keep, cohort.structure)
            self.session.work("links", "Reading the links", lambda _: read_pairs(paths[0], cohort), keep)


def _mean(cohort: Cohort) -> Array:
    return align_shapes(cohort.points).mean(axis=0)
