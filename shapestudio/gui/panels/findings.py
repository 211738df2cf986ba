"""The table of doubtful subjects, and their remedies."""

from collections.abc import Callable, Sequence

from shapestudio.core.words import counted
from shapestudio.gui.panels.base import Context
from shapestudio.gui.table import Row, Table
from shapestudio.gui.widgets import Section, Text, allow, button, row, sentence
from shapestudio.study.checks import Check, Finding
from shapestudio.study.editing import with_completed, with_remedies
from shapestudio.study.remedies import Remedy


class Findings(Section):
    """``table`` goes under the view. ``look_at`` gets the subject and structure of the row chosen there."""

    def __init__(self, context: Context, look_at: Callable[[str, str], object]) -> None:
        super().__init__("Check")
        self._context, self._look_at = context, look_at
        self._check = Check()
        self.table = Table(self._choose)
        self._summary = Text()
        self.remedy = button("Remedy", lambda: self._apply([self.table.key]))
        self.remedy_all = button("All alike", lambda: self._apply(self._alike()))
        self._buttons = row(self.remedy, self.remedy_all)
        self.complete = button("Complete from the cohort's model", self._complete)
        self.add(self._summary, self._buttons, self.complete)

    def show_check(self, check: Check | None, failure: str) -> None:
        """None while it is being made."""
        self._check = check or Check()
        findings = self._check.findings
        self.table.fill(
            ["Subject", "Structure", "Doubt", "Remedy", "Why"],
            [
                Row(
                    [
                        each.subject,
                        each.structure,
                        each.doubt.kind,
                        each.remedy.label if each.remedy else "",
                        each.doubt.message,
                    ],
                    each,
                )
                for each in findings
            ],
        )
        doubted = len({each.subject for each in findings})
        found = (
            f"{counted(doubted, 'subject')} in doubt; see the table, worst first."
            if doubted
            else "Nothing is doubtful."
        )
        notes = (sentence(note[:1].upper() + note[1:]) for note in self._check.notes)
        self._summary.say(" ".join([found, *notes]) if check else sentence(failure) or "Checking the shapes…")
        self._update_buttons()

    def _choose(self, finding: Finding) -> None:
        self._look_at(finding.subject, finding.structure)

    def _update_buttons(self) -> None:
        chosen: Finding | None = self.table.key
        remedy = chosen.remedy if chosen else None
        self._buttons.setVisible(any(each.remedy for each in self._check.findings))
        self.remedy.setText(
            f"{remedy.label} {remedy.subject}".replace("&", "&&") if remedy else "Choose a row for its remedy"
        )
        self.remedy_all.setText(f"{remedy.action.capitalize()} all {len(self._alike())}" if remedy else "All alike")
        self.remedy_all.setVisible(len(self._alike()) > 1)
        self.complete.setVisible(bool(chosen and chosen.doubt.kind == "cut off"))
        allow(self.complete, "" if self._context.session.study.corresponded else "Make the correspondence first")
        for each in (self.remedy, self.remedy_all):
            allow(each, "" if remedy else "Choose a row that has a remedy")

    def _complete(self) -> None:
        if chosen := self.table.key:
            self._context.session.edit_slowly("completion", lambda study, p: with_completed(study, [chosen], p))

    def _alike(self) -> list[Finding]:
        chosen = self.table.key
        return [
            each for each in self._check.findings if chosen and each.remedy and each.doubt.kind == chosen.doubt.kind
        ]

    def _apply(self, findings: Sequence[Finding]) -> None:
        remedies: list[Remedy] = [each.remedy for each in findings if each and each.remedy]
        if remedies:
            self._context.session.edit_slowly(remedies[0].action, lambda study, p: with_remedies(study, remedies, p))
