"""A study's scans as a table, the doubtful ones first."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from shapestudio.core.progress import Progress
from shapestudio.fitting.inversion import Prediction
from shapestudio.gui.app.asking import read_asking
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Text, allow, button, row
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.study.loading.scans import OpenedScans, open_scans
from shapestudio.study.observations import Scan
from shapestudio.study.results.segmentation import (
    SEGMENTATION,
    corrected,
    scan_fingerprint,
    scans_of,
    with_scans,
    without_scan,
)
from shapestudio.study.steps.scan_batch import ScanSummary, doubtful_first, summary_of, summary_table

_EMPTY = "Drop CT or MR images, or a DICOM folder. A label map becomes the reference of the scan with its name."
_COLUMNS_SHOWN = 3
_SUMMARIES: WeakKeyDictionary[Scan, tuple[Prediction | str, ScanSummary]] = WeakKeyDictionary()


class ScanList(CollapsibleSection):
    """Opens scans, lists them, and knows which one is shown. Its panel calls ``refresh``."""

    def __init__(self, context: Context, chosen: Action) -> None:
        super().__init__("Scans")
        self._context, self._session, self._chosen, self._scope = context, context.session, chosen, ""
        self.table, self._hint = TableView(self._choose, most_rows=4), Text()
        self.remove = button("Remove", self._remove)
        files = button("Files…", lambda: context.browse_files("Open scans, or a reference label map"))
        folder = button("Folder…", lambda: context.browse_folder("Open a folder of scans, or a DICOM series"))
        self.add(row(files, folder, self.remove), self.table, self._hint)

    @property
    def scan(self) -> Scan | None:
        """The one that is shown."""
        return scans_of(self._session.study).get(self._scope, self._session.study.scan)

    def outcomes(self) -> dict[Scan, Prediction | str]:
        """Each scan that has a current segmentation, before its corrections, or a refusal."""
        session, scans = self._session, scans_of(self._session.study)
        results = SEGMENTATION.current(session.study, session.cohort_status) if session.cohort_status else []
        return {scans[each.task.scope]: each.value for each in results}

    def refresh(self) -> None:
        """List the scans."""
        scans, outcomes = scans_of(self._session.study), self.outcomes()
        summaries = self._session.need("scan summaries", outcomes, "", partial(summaries_of, outcomes))
        if summaries is not None or len(self.table.rows) != len(scans):
            header, cells = summary_table(summaries or [])
            waiting = [[scan.name, "", ""] for scan in scans.values() if summaries is None or scan not in outcomes]
            scopes = {scan.name: scope for scope, scan in scans.items()}
            rows = [Row(each[:_COLUMNS_SHOWN], scopes[each[0]]) for each in (*cells, *waiting)]
            self.table.fill(header[:_COLUMNS_SHOWN], rows)
        self.table.select(scan_fingerprint(self.scan) if self.scan else None)
        self.table.setVisible(bool(scans))
        self._hint.say("" if scans else _EMPTY)
        allow(self.remove, "" if scans else "There is no scan")

    def open(self, paths: list[Path]) -> None:
        """Add the scans and references in these files and folders."""
        session, read = self._session, partial(open_scans, paths, self._session.study.all_scans, self.scan)

        def done(opened: OpenedScans) -> None:
            known = scans_of(session.study)
            study = with_scans(session.study, (each for each in opened.scans if scan_fingerprint(each) not in known))
            given = [scan for scan in study.all_scans if scan.name in opened.references]
            study = with_scans(
                study, (replace(each, reference=opened.references[each.name], labels={}) for each in given)
            )
            self._context.notify(list(opened.notices))
            if opened.scans or given:
                self._scope = scan_fingerprint([*opened.scans, *given][0])
                session.edit("opening scans", replace(study, other_sources=(*study.other_sources, *opened.files)))

        read_asking(self._context, f"scans {paths}", "Reading scans", lambda options, p: read(p, options), done)

    def _choose(self, scope: str) -> None:
        self._scope = scope
        self._chosen()

    def _remove(self) -> None:
        if scan := self.scan:
            self._session.edit(f"removing {scan.name}", without_scan(self._session.study, scan_fingerprint(scan)))


def final(scan: Scan, outcome: Prediction | str) -> Prediction | str:
    """A scan's segmentation with its corrections, or the refusal."""
    return outcome if isinstance(outcome, str) else corrected(outcome, scan.corrections)


def summaries_of(outcomes: Mapping[Scan, Prediction | str], progress: Progress) -> list[ScanSummary]:
    """A row for each, the doubtful ones first."""
    return doubtful_first(summary(*each) for each in progress.track(list(outcomes.items())))


def summary(scan: Scan, outcome: Prediction | str) -> ScanSummary:
    """Remembered, so that a correction measures only its own scan again."""
    if _SUMMARIES.get(scan, (None,))[0] is not outcome:
        _SUMMARIES[scan] = outcome, summary_of(scan.name, final(scan, outcome), scan.image)
    return _SUMMARIES[scan][1]
