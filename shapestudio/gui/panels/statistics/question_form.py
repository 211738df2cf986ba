"""The controls that put a question together: ticks that build a formula, the groups, and the finer settings."""

from itertools import combinations, pairwise

from shapestudio.analysis.statistics.comparisons import MAX_GROUPS
from shapestudio.analysis.statistics.formula import quoted
from shapestudio.analysis.statistics.phases import phase_column
from shapestudio.analysis.statistics.question import (
    DEFAULT_PERMUTATIONS,
    MAX_PERMUTATIONS,
    MIN_PERMUTATIONS,
    SIZE,
    Question,
    mentions,
)
from shapestudio.core.covariates import Column
from shapestudio.core.subject import BY_NAME
from shapestudio.core.words import folded
from shapestudio.geometry.procrustes import Alignment
from shapestudio.gui.widgets.controls import Action, CollapsibleSection, Dropdown, Entry, Number, Tick
from shapestudio.gui.widgets.table import Row, TableView

_MAX_ROWS_SHOWN = 4
# With more phases, only the changes from the first and from the one before are offered.
_MAX_PHASES_IN_PAIRS = 4
_SUMS = {"marginal": "Given the rest", "sequential": "Given those before"}


class QuestionForm:
    """One variable is a plain question. Further terms make it a formula, which can also be typed.

    Parameters
    ----------
    changed : callable
        Called after each change by the user.
    """

    def __init__(self, changed: Action) -> None:
        self._changed = changed
        self._columns: dict[str, Column] = {}
        self._adjusted: set[str] = set()
        # The names of the values on the surface that can be explained.
        self.surface_values: tuple[str, ...] = ()
        # Pieces of the formula that are ticked, and a formula that was typed in their place.
        self._added: set[str] = set()
        self._typed = ""
        self._omitted: set[tuple[str, str]] = set()
        self._references: dict[str, str] = {}
        # The columns that the user has said are "categorical" or "numeric".
        self.readings: dict[str, str] = {}
        self.variable = Dropdown(self._rebuild)
        self.adjust = TableView(ticked=self._tick_adjustment, most_rows=_MAX_ROWS_SHOWN)
        self.size_too = Tick("Adjust for size too", changed)
        self.terms = TableView(ticked=self._tick_term, most_rows=_MAX_ROWS_SHOWN + 2)
        self.formula = Entry("such as group * sex + spline(age)", self._type_formula)
        self.sums = Dropdown(changed, _SUMS)
        self.grouping, self.reference = Dropdown(changed), Dropdown(self._choose_reference)
        self.groups = TableView(ticked=self._tick_group, most_rows=_MAX_ROWS_SHOWN + 1)
        self.response, self.phases = Dropdown(changed), Dropdown(changed)
        self.pair_by, self.time = Dropdown(changed), Dropdown(changed)
        self.permutations = Number(changed, MIN_PERMUTATIONS, MAX_PERMUTATIONS, DEFAULT_PERMUTATIONS)
        self.terms_section = CollapsibleSection("More terms", folded=True).add(
            ("Formula", self.formula), ("Test each", self.sums), self.terms
        )
        self.groups_section = CollapsibleSection("Groups", folded=True).add(
            ("Of", self.grouping), ("Reference", self.reference), self.groups
        )

    def offer(self, columns: tuple[Column, ...], has_repeats: bool) -> None:
        """Fill the controls from the table's ``columns``. ``has_repeats`` is whether names show repeated people."""
        self._columns = {column.name: column for column in columns}
        names = list(self._columns)
        numbers = [name for name, column in self._columns.items() if column.numbers is not None or column.dates]
        measured = [name for name in numbers if not self._is_grouping(name) and not self._columns[name].dates]
        self.response.offer({"": "Shape"} | {name: name for name in (*self.surface_values, *measured)})
        visits = phase_column(columns)
        self.phases.offer(_phase_choices(visits.levels if visits else ()))
        taken = (self.response.value, visits.name if visits and self.phases.value else "")
        names = [name for name in names if name not in taken]
        self.variable.offer(self._with_size(names))
        others = [name for name in names if name != self.variable.value]
        self.pair_by.offer({"": BY_NAME if has_repeats else "Not paired"} | {name: name for name in others})
        others = [name for name in others if name != self.pair_by.value]
        self.time.offer(
            {"": "No follow-up"} | {name: name for name in numbers if name in (*others, self.variable.value)}
        )
        free = [name for name in others if name != self.time.value]
        self.adjust.fill(["Adjust for"], [Row([name], name, name in self._adjusted) for name in free])
        self.adjust.setVisible(bool(free))
        self._offer_terms([name for name in self._with_size(others) if name != self.variable.value], numbers)
        self._offer_groups()
        if not self.formula.isModified():
            self.formula.setText(self._typed or self._built_formula())

    def question(self, structures: tuple[str, ...], relative_pose: bool, align: Alignment) -> Question | None:
        """What the controls ask of these ``structures``; None while there is no variable."""
        variable, time = self.variable.value, self.time.value or ""
        if variable is None:
            return None
        is_formula = self._typed or self._built_formula() != quoted(variable)
        formula = self._typed or self._built_formula() if is_formula else ""
        in_use = self._in_use()
        levels = {
            name: [level for level in self._levels(name) if (name, level) not in self._omitted]
            for name in self._groupings()
            if self._levels(name) != self._columns[name].levels or any(own == name for own, _ in self._omitted)
        }
        return Question(
            "" if formula or variable == time else variable,
            adjust=tuple(row.key for row in self.adjust.rows if row.ticked),
            size=self.size_too.isChecked(),
            pair_by=self.pair_by.value,
            categorical=tuple(name for name in in_use if self.readings.get(name) == "categorical"),
            numeric=tuple(name for name in in_use if self.readings.get(name) == "numeric"),
            structures=structures,
            relative_pose=relative_pose,
            align=align,
            permutations=self.permutations.value(),
            formula=formula,
            sums=self.sums.value if formula or time else "sequential",
            levels=tuple((name, tuple(groups)) for name, groups in levels.items()),
            time=time,
            response=self.response.value,
            phases=self.phases.value,
        )

    def show(self, question: Question, columns: tuple[Column, ...], has_repeats: bool) -> None:
        """Set the controls to a question that was asked before."""
        self._adjusted, self._added, self._typed = set(question.adjust), set(), question.formula
        self.readings |= dict.fromkeys(question.categorical, "categorical") | dict.fromkeys(question.numeric, "numeric")
        self.size_too.set(question.size)
        self.permutations.set(question.permutations)
        if not question.has_one_variable:
            self.sums.select(question.sums)
        levels, known = dict(question.levels), {column.name: column.levels for column in columns}
        self._references = {name: groups[0] for name, groups in levels.items() if groups}
        self._omitted = {(name, level) for name in levels for level in known.get(name, ()) if level not in levels[name]}
        first = question.variable or ("" if question.formula else question.time)
        # Each control's options depend on the choice in those before it.
        for control, value in (
            (self.response, question.response),
            (self.phases, question.phases),
            (self.variable, first),
            (self.pair_by, question.pair_by),
            (self.time, question.time),
        ):
            self.offer(columns, has_repeats)
            control.select(value)
        self.offer(columns, has_repeats)
        if question.formula:
            self.terms_section.unfold()

    def _with_size(self, names: list[str]) -> list[str]:
        return names if SIZE in map(folded, self._columns) else [*names, SIZE]

    def _offer_terms(self, others: list[str], numbers: list[str]) -> None:
        """Further variables; then curves for the numbers that are in the model, and the interactions of its pairs."""
        free = [name for name in others if name not in self._adjusted]
        chosen = [self.variable.value, *(name for name in free if quoted(name) in self._added)]
        labels = {quoted(name): name for name in free}
        curved = [
            name for name in chosen if name not in self._columns or (name in numbers and not self._is_grouping(name))
        ]
        labels |= {f"spline({quoted(name)})": f"{name} as a curve" for name in curved}
        labels |= {f"{quoted(a)}:{quoted(b)}": f"{a} × {b}" for a, b in combinations(chosen, 2)}
        rows = [Row([label], piece, piece in self._added) for piece, label in labels.items()]
        self.terms.fill(["Also test"], rows)

    def _built_formula(self) -> str:
        def spelled(name: str) -> str:
            return f"spline({name})" if f"spline({name})" in ticked else name

        ticked = [row.key for row in self.terms.rows if row.ticked]
        names = [
            quoted(self.variable.value),
            *(piece for piece in ticked if piece in map(quoted, (*self._columns, SIZE))),
        ]
        pairs = [f"{spelled(a)}:{spelled(b)}" for a, b in combinations(names, 2) if f"{a}:{b}" in ticked]
        return " + ".join([*map(spelled, names), *pairs])

    def _in_use(self) -> list[str]:
        """The columns that are chosen, ticked, or named in a typed formula."""
        ticked = {row.key for table in (self.adjust, self.terms) for row in table.rows if row.ticked}
        own = self._adjusted if self._typed else {self.variable.value, *ticked}
        return [name for name in self._columns if name in own or quoted(name) in own or mentions(self._typed, name)]

    def _is_grouping(self, name: str) -> bool:
        return self.readings.get(name, "categorical" if self._columns[name].is_grouping else "") == "categorical"

    def _groupings(self) -> list[str]:
        return [
            name
            for name in self._in_use()
            if self._is_grouping(name) and len(self._columns[name].levels) <= 2 * MAX_GROUPS
        ]

    def _levels(self, name: str) -> tuple[str, ...]:
        """The column's groups, the chosen reference first."""
        return tuple(sorted(self._columns[name].levels, key=lambda level: level != self._references.get(name)))

    def _offer_groups(self) -> None:
        self.grouping.offer(self._groupings())
        name = self.grouping.value
        levels = self._columns[name].levels if name else ()
        self.groups.fill(
            ["Compare"], [Row([level], (name, level), (name, level) not in self._omitted) for level in levels]
        )
        kept = [level for level in (self._levels(name) if name else ()) if (name, level) not in self._omitted]
        self.reference.offer([level for level in levels if level in kept])
        self.reference.select(next(iter(kept), None))
        self.groups_section.setEnabled(bool(name))

    def _rebuild(self) -> None:
        self._typed = ""
        self._changed()

    def _tick_adjustment(self, name: str, on: bool) -> None:
        self._adjusted = self._adjusted | {name} if on else self._adjusted - {name}
        self._changed()

    def _tick_term(self, piece: str, on: bool) -> None:
        self._added = self._added | {piece} if on else self._added - {piece}
        self._rebuild()

    def _type_formula(self) -> None:
        text = self.formula.text().strip()
        self._typed = "" if text == self._built_formula() else text
        self.formula.setModified(False)
        self._changed()

    def _tick_group(self, key: tuple[str, str], on: bool) -> None:
        self._omitted = self._omitted - {key} if on else self._omitted | {key}
        self._changed()

    def _choose_reference(self) -> None:
        self._references[self.grouping.value] = self.reference.value
        self._changed()


def _phase_choices(phases: tuple[str, ...]) -> dict[tuple[str, ...], str]:
    pairs = list(combinations(phases, 2))
    if len(phases) > _MAX_PHASES_IN_PAIRS:
        pairs = [*((phases[0], end) for end in phases[1:]), *pairwise(phases)]
    choices: dict[tuple[str, ...], str] = {(): "All"}
    choices.update(((phase,), f"Only {phase}") for phase in phases)
    choices.update((pair, "Change from {} to {}".format(*pair)) for pair in pairs)
    return choices
