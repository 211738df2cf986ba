"""The table of doubtful subjects, and their fixes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from shapestudio.core.words import counted
from shapestudio.gui.panels.base import Context
from shapestudio.gui.widgets.controls import CollapsibleSection, Text, allow, button, row, sentence
from shapestudio.gui.widgets.table import Row, TableView
from shapestudio.study.editing import with_completed, with_fixes
from shapestudio.study.quality.checks import Finding, QualityCheck
from shapestudio.study.quality.fixes import Fix

_LEFT_OUT, _CORRECTED = "Left out", "Will be corrected"


class Findings(CollapsibleSection):
    """``table`` goes under the view. ``look_at`` gets the subject and structure of the row chosen there."""

    def __init__(self, context: Context, look_at: Callable[[str, str], object]) -> None:
        super().__init__("Check")
        self._context, self._look_at = context, look_at
        self._check = QualityCheck()
        self._outcomes: dict[Finding, str] = {}
        self.table = TableView(self._choose)
        self._summary = Text()
        self.fix = button("Fix", lambda: self._apply([self.table.key]))
        self.fix_all = button("All alike", lambda: self._apply(self._alike()))
        self._buttons = row(self.fix, self.fix_all)
        self.complete = button("Complete from the cohort's model", self._complete)
        self.include = button("Include as it is", self._include)
        self.add(self._summary, self._buttons, self.include, self.complete)

    def show_check(self, check: QualityCheck | None, failure: str) -> None:
        """None while it is being made."""
        self._check = check or QualityCheck()
        let_in = {shape.key for shape in self._context.session.study.shapes if shape.decision == "included"}
        self._outcomes = {each: _outcome(each, each.key in let_in) for each in self._check.findings}
        rows = [
            Row(
                [*each.key, each.issue.kind, each.fix.label if each.fix else "", outcome, each.issue.message],
                each,
                bold=outcome == _LEFT_OUT,
            )
            for each, outcome in self._outcomes.items()
        ]
        self.table.fill(["Subject", "Structure", "Finding", "Fix", "Outcome", "Why"], rows)
        doubted = len({each.subject for each, outcome in self._outcomes.items() if outcome == _LEFT_OUT})
        found = f"{counted(doubted, 'subject')} left out; see the table." if doubted else "Nobody is left out."
        notes = (sentence(note[:1].upper() + note[1:]) for note in self._check.notes)
        self._summary.say(" ".join([found, *notes]) if check else sentence(failure) or "Checking the shapes…")
        self._update_buttons()

    def _choose(self, finding: Finding) -> None:
        self._look_at(finding.subject, finding.structure)

    def _update_buttons(self) -> None:
        chosen: Finding | None = self.table.key
        fix = chosen.fix if chosen else None
        self._buttons.setVisible(any(each.fix for each in self._check.findings))
        self.fix.setText(f"{fix.label} {fix.subject}".replace("&", "&&") if fix else "Choose a row for its fix")
        self.fix_all.setText(f"{fix.action.capitalize()} all {len(self._alike())}" if fix else "All alike")
        self.fix_all.setVisible(len(self._alike()) > 1)
        self.include.setVisible(bool(chosen and self._outcomes.get(chosen) == _LEFT_OUT and chosen.issue.is_doubt))
        self.complete.setVisible(bool(chosen and chosen.issue.kind == "cut off"))
        allow(self.complete, "" if self._context.session.study.corresponded else "Make the correspondence first")
        for each in (self.fix, self.fix_all):
            allow(each, "" if fix else "Choose a row that has a fix")

    def _include(self) -> None:
        if chosen := self.table.key:
            self._apply([replace(chosen, fix=Fix("include", chosen.subject, (chosen.structure,)))])

    def _complete(self) -> None:
        if chosen := self.table.key:
            self._context.session.edit_slowly("completion", lambda study, p: with_completed(study, [chosen], p))

    def _alike(self) -> list[Finding]:
        chosen = self.table.key
        return [each for each in self._check.findings if chosen and each.fix and each.issue.kind == chosen.issue.kind]

    def _apply(self, findings: Sequence[Finding]) -> None:
        fixes: list[Fix] = [each.fix for each in findings if each and each.fix]
        if fixes:
            self._context.session.edit_slowly(fixes[0].action, lambda study, _: with_fixes(study, fixes))


def _outcome(finding: Finding, let_in: bool) -> str:
    if finding.certain:
        return _CORRECTED
    if finding.issue.bars or (finding.issue.is_doubt and not let_in):
        return _LEFT_OUT
    return "Included" if finding.issue.is_doubt else "Kept"
