"""The controls that split the subjects into groups and phases, for a chart or a map."""

from collections.abc import Sequence

from shapestudio.analysis.statistics.comparisons import MAX_GROUPS
from shapestudio.core.covariates import Joined
from shapestudio.core.subject import Subject
from shapestudio.figures.charts.measurements import groups_by
from shapestudio.gui.widgets.controls import Action, Dropdown, allow

# More phases than this are not shown side by side.
_MAX_PHASES = 6


class Grouping:
    """``column`` chooses a covariate with groups, and ``phase`` one phase or all."""

    def __init__(self, changed: Action) -> None:
        self.column, self.phase = Dropdown(changed), Dropdown(changed)
        self._joined: Joined | None = None
        self._identities: Sequence[Subject] = ()

    def offer(self, joined: Joined | None, identities: Sequence[Subject]) -> None:
        """For these subjects. While the table is being joined again, the last one stays."""
        self._joined, self._identities = joined or self._joined, identities
        columns = self._joined.columns if self._joined else ()
        names = [each.name for each in columns if each.is_grouping and len(each.levels) <= MAX_GROUPS]
        self.column.offer({"": "Nothing"} | {name: name for name in names if name != "phase"})
        phases = self._phases
        together = {"": "Side by side" if phases else "None"} if len(phases) <= _MAX_PHASES else {}
        self.phase.offer(together | {phase: phase for phase in phases})
        allow(self.column, "" if self.column.count() > 1 else "Drop a table of covariates to group by them")
        allow(self.phase, "" if phases else "The subjects have no phases")

    def people(self) -> dict[str, list[str]]:
        """The subjects at each level of the column, of whatever phase."""
        if self._joined and self.column.value:
            return groups_by(self._joined.column(self.column.value), self._joined.subjects)
        return groups_by(None, [each.id for each in self._identities])

    def groups(self, once: bool = False) -> dict[str, list[str]]:
        """The subjects of each level and chosen phase; for a value that a person has only ``once``, of the first."""
        phases = self._phases[:1] if once else [self.phase.value] if self.phase.value else self._phases
        if not phases:
            return self.people()
        phase_of = {each.id: each.phase for each in self._identities}
        return {
            f"{level} {'' if once else phase}".strip(): [name for name in own if phase_of.get(name) == phase]
            for phase in phases
            for level, own in self.people().items()
        }

    @property
    def _phases(self) -> list[str]:
        return list(dict.fromkeys(each.phase for each in self._identities if each.phase))
