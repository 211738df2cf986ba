"""A study that is shuffled, renamed, renumbered and saved again gives the same numbers, or a refusal with the cause."""

import csv
import io
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
import openpyxl
import pytest

from shapestudio import write_mesh
from shapestudio.analysis.statistics.association import associate
from shapestudio.analysis.statistics.question import Question
from shapestudio.core.covariates import Covariates
from shapestudio.core.shapes import Cohort
from shapestudio.samples.organs import synthetic_organs

COUNT = 18
GROUP = np.arange(COUNT) % 3
SITE = np.arange(COUNT) // 6
DAYS = np.random.default_rng(0).permutation(COUNT) * 37
WEIGHT = np.random.default_rng(1).uniform(55, 95, COUNT).round(1)
UNWEIGHED = 4

NAMES = ("{}", "{:03}", "case{}", "Müller {}", "患者_{:02}", "#{}", "-{}", "1.{}")
LAYOUTS = ("{name}.{kind}", "liver/{name}.{kind}", "{name}/liver.{kind}")
GROUP_NAMES = (("a", "b", "c"), ("WT", "Aa", "aa"), ("здоров", "цирроз", "гепатит"), ("mild", "severe", "none"), "123")
SITE_NAMES = (("Oslo", "Bern", "Lyon"), ("2", "1", "3"), ("101", "407", "230"))
DATE_FORMS = ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%Y%m%d")


@pytest.fixture(scope="module")
def livers():
    """Synthetic livers whose shape depends on the group and, not in a straight line, on the site."""
    plain = synthetic_organs(subjects=COUNT, subdivisions=1)["liver"]
    stretch = np.stack([1 + 0.3 * (GROUP == 1), 1 + 0.2 * (SITE == 1), np.ones(COUNT)], axis=1)
    return Cohort(plain.subjects, plain.points * stretch[:, None], plain.faces)


@pytest.fixture(scope="module")
def truth(livers):
    """The answer from values that are already in order, with no file between."""
    table = Covariates.of(
        subject=livers.subjects,
        group=[f"group {n}" for n in GROUP],
        site=[f"site {n}" for n in SITE],
        scanned=DAYS + 0.5,
        weight=np.where(np.arange(COUNT) == UNWEIGHED, np.nan, WEIGHT),
    )
    return associate(livers, table, Question("group", ("site", "scanned", "weight"), permutations=99)).f_statistic


@dataclass
class Disguise:
    """``causes`` maps the words of each refusal that would be fair to the option that settles it, if there is one."""

    random: np.random.Generator
    causes: dict[str, str] = field(default_factory=dict)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def write_shapes(self, livers, folder):
        """Returns each subject's name as the table has it."""
        spelling, layout = self.pick(*NAMES), self.pick(*LAYOUTS)
        numbers = self.random.permutation(COUNT) + self.pick(0, 1, 5)
        names = [spelling.format(number) for number in numbers]
        for subject, name in zip(livers.subjects, names, strict=True):
            path = folder / layout.format(name=name, kind=self.pick("ply", "vtp", "vtk", "PLY"))
            path.parent.mkdir(parents=True, exist_ok=True)
            write_mesh(path, livers.surface(subject))
        (folder / "README.md").write_text("Synthetic livers")
        respell = self.pick(str, str.upper, "{}.nii.gz".format, lambda name: name.lstrip("0") or "0")
        return list(map(respell, names))

    def columns(self, names):
        key = self.pick("subject", "ID", "Patient number", "Proband")
        groups, sites, gap = self.pick(*GROUP_NAMES), self.pick(*SITE_NAMES), self.pick("", "NA", "-999", "unknown")
        self.causes[key] = f"--subject-column={key}"
        if groups[0].isdecimal():
            self.causes["group holds the whole numbers"] = "--categorical=group"
        if sites[0].isdecimal():
            self.causes["site holds the whole numbers"] = "--categorical=site"
        if gap not in ("", "NA"):
            self.causes[gap] = f"--missing={gap}"
        form = self.pick(*DATE_FORMS)
        return {
            key: names,
            "group": [self.pick(str, str.title)(groups[n]) if len(groups[n]) > 3 else groups[n] for n in GROUP],
            "site": [sites[n] for n in SITE],
            "scanned": [(date(2019, 3, 25) + timedelta(int(days))).strftime(form) for days in DAYS],
            "weight": [gap if row == UNWEIGHED else str(kilograms) for row, kilograms in enumerate(WEIGHT)],
            # No question uses these, so they never are a cause.
            "grade": [self.pick("1", "2", "3", "2a", "9999") for _ in names],
            "seen": [self.pick("01/02/2024", "03/04/2024") for _ in names],
        }

    def rows(self, columns):
        headings = list(self.random.permutation(list(columns)))
        rows = [[columns[heading][row] for heading in headings] for row in self.random.permutation(COUNT)]
        if counter := self.pick(None, (" ", 0), (" ", 1), ("No", 1), ("record", 1)):
            return [[counter[0].strip(), *headings], *([str(n), *row] for n, row in enumerate(rows, counter[1]))]
        return [headings, *rows]

    def write_table(self, rows, folder):
        separator = self.pick(",", ";", "\t", "workbook")
        if separator == ";":
            weight = rows[0].index("weight")
            rows = [[cell.replace(".", ",") if n == weight else cell for n, cell in enumerate(row)] for row in rows]
        rows = [*self.pick([], [["Liver study"], []]), *rows]
        if separator == "workbook":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(folder / "table.xlsx")
            return folder / "table.xlsx"
        text = io.StringIO()
        quoting = self.pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=self.pick("\n", "\r\n")).writerows(rows)
        encoding = self.pick("utf-8", "utf-8", "utf-8-sig", "gb18030")
        if encoding == "gb18030":
            self.causes["save it as UTF-8"] = ""
        (folder / "table.csv").write_bytes(text.getvalue().encode(encoding))
        return folder / "table.csv"


@pytest.mark.parametrize("seed", range(40))
def test_a_disguised_study_gives_the_same_numbers_or_names_the_cause(seed, livers, truth, command, tmp_path):
    disguise = Disguise(np.random.default_rng(seed))
    names = disguise.write_shapes(livers, tmp_path / "shapes")
    table = disguise.write_table(disguise.rows(disguise.columns(names)), tmp_path)
    line = ["statistics", tmp_path / "shapes", "-o", tmp_path / "out", "--covariates", table, "--permutations", 99]
    line += ["--compare", "group", "--adjust", "site,scanned,weight"]
    status, output, errors = command(*line)
    while status:
        refusal = errors.splitlines()[-1].replace(str(tmp_path), "")
        cause = next((cause for cause in disguise.causes if cause in refusal), None)
        assert cause, refusal
        if not (option := disguise.causes.pop(cause)):
            return
        assert option.partition("=")[0] in refusal
        line.append(option)
        status, output, errors = command(*line)
    (summary,) = csv.DictReader((tmp_path / "out" / "global.csv").read_text("utf-8").splitlines())
    assert float(summary["f"]) == pytest.approx(truth, rel=1e-4)
    assert "matched to the subjects by the column" in output + errors
