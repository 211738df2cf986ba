"""Model formulas: from text to terms. The text is only parsed, and no part of it is ever evaluated."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.words import folded

Transform = Literal["", "groups", "log", "spline", "bs", "poly"]

MAX_TERMS = 31  # five variables with all their interactions
_MAX_LENGTH = 1000
# Each can double the number of terms, so a formula with more is refused before it is expanded.
_MAX_CROSSINGS = 10
_MAX_POWER = 3
_MAX_CURVE_DF = 10
_FUNCTIONS: dict[str, Transform] = {
    "C": "groups",
    "factor": "groups",
    "log": "log",
    "spline": "spline",
    "ns": "spline",
    "cr": "spline",
    "bs": "bs",
    "poly": "poly",
}
# For each kind of curve, its default and its least degrees of freedom.
_CURVE_DF = {"spline": (3, 2), "bs": (3, 3), "poly": (2, 1)}
_QUOTED = re.compile(r"`[^`]*`")
_CALL = re.compile(r"(\w+)\(\s*(`[^`]+`|[\w.]+)\s*(?:,\s*(?:(?:df|degree)\s*=\s*)?(\d{1,3})\s*)?\)")
_POWER = re.compile(r"(?:\*\*|\^)\s*(\d*)")


@dataclass(frozen=True)
class Factor:
    """One variable as it enters a term.

    Attributes
    ----------
    variable : str
    transform : {"", "groups", "log", "spline", "bs", "poly"}
        As it is; as groups; its logarithm; a natural cubic spline; a cubic B-spline; a polynomial.
    df : int
        The number of a curve's columns.
    """

    variable: str
    transform: Transform = ""
    df: int = 0

    def __str__(self) -> str:
        if self.transform in ("", "groups"):
            return self.variable
        return f"{self.transform}({self.variable}, {self.df})" if self.df else f"{self.transform}({self.variable})"


# A main effect has one factor, and an interaction several.
Term = tuple[Factor, ...]


def term_name(term: Term) -> str:
    """Such as ``species:site``."""
    return ":".join(map(str, term))


def others_than(term: Term, terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """The ``terms`` that do not contain ``term``: those that its marginal (type II) test is adjusted for."""
    return tuple(other for other in terms if not set(term) <= set(other))


def quoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if name.isidentifier() else f"`{name}`"


def parse_formula(text: str) -> tuple[Term, ...]:
    """Expand a formula into its terms.

    Parameters
    ----------
    text : str
        In the notation of Wilkinson and Rogers, as in R: ``a + b``, ``a:b``, ``a * b``, ``a / b`` and ``(a + b)^2``,
        with ``log(x)``, ``spline(x, 3)``, ``bs(x, 4)``, ``poly(x, 2)`` and ``C(x)``. A name with spaces or signs goes
        in backticks. It may start with ``shape ~``.

    Returns
    -------
    tuple of Term
        In the formula's order, except that an interaction follows the terms that it contains.
    """
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    right = _checked(text)
    try:
        parsed = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE).get_terms(right).root
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0].rstrip(".") if isinstance(error, FormulaicError) else "invalid syntax"
        raise _refusal(text, f"cannot be read ({cause}). Put a name with spaces or signs in `backticks`") from None
    if "1" not in map(str, parsed):
        raise _refusal(text, "removes the intercept, which a mean shape needs")
    terms = [tuple(_factor(text, factor) for factor in term.factors) for term in parsed if str(term) != "1"]
    if not 1 <= len(terms) <= MAX_TERMS:
        raise _refusal(text, f"has {len(terms)} terms, and needs 1 to {MAX_TERMS}")
    ordered: list[Term] = []
    for term in terms:
        containing = (place for place, other in enumerate(ordered) if set(term) < set(other))
        ordered.insert(next(containing, len(ordered)), term)
    return tuple(ordered)


def _checked(text: str) -> str:
    """The right-hand side, if it is small enough to expand."""
    if len(text) > _MAX_LENGTH:
        raise ShapeStudioError(f"a formula can have at most {_MAX_LENGTH:,} characters")
    signs = _QUOTED.sub(lambda name: "x" * len(name[0]), text)
    start = signs.find("~") + 1
    if folded(text[: max(start - 1, 0)]) not in ("", "shape", "coords"):
        raise _refusal(text, "names a response before the ~. Leave that off; to explain a column, use --response")
    if "|" in signs:
        raise _refusal(text, "has a |. People are allowed for by --pair-by, and their own slopes by --time")
    powers = [int(power or 1) for power in _POWER.findall(signs)]
    if len(powers) > 1 or sum(powers) > _MAX_POWER or len(re.findall(r"[*/]|\)\s*:", signs)) > _MAX_CROSSINGS:
        raise _refusal(text, f"crosses too many variables; it can have at most {MAX_TERMS} terms")
    if re.search(r"[^)\s]\s*(?:\*\*|\^)", signs):
        raise _refusal(text, "raises a variable to a power. For a curve, write poly(x, 2) or spline(x)")
    return text[start:]


def _factor(text: str, parsed: Any) -> Factor:
    if parsed.eval_method.value == "lookup":
        return Factor(parsed.expr)
    call = _CALL.fullmatch(parsed.expr)
    if not call or call[1] not in _FUNCTIONS:
        raise _refusal(text, f"has {parsed.expr}, but can hold only columns, and log, spline, bs, poly or C of one")
    name, transform = call[2].strip("`"), _FUNCTIONS[call[1]]
    if transform not in _CURVE_DF:
        if call[3]:
            raise _refusal(text, f"has {parsed.expr}, but {call[1]} takes only a column")
        return Factor(name, transform)
    default, least = _CURVE_DF[transform]
    df = int(call[3] or default)
    if not least <= df <= _MAX_CURVE_DF:
        raise _refusal(text, f"has {parsed.expr}, but that curve takes {least} to {_MAX_CURVE_DF} degrees of freedom")
    return Factor(name, transform, df)


def _refusal(text: str, cause: str) -> ShapeStudioError:
    return ShapeStudioError(f"the formula '{text}' {cause}")
