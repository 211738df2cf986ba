"""Significance tests as rows of a table."""

from collections.abc import Mapping

from shapestudio.analysis.evaluation.significance import SIGNIFICANCE, Comparison
from shapestudio.gui.widgets.table import Row

# Follows the column of counts.
TEST_HEADER = ["Metric", "A", "B", "A − B", "Two-sample p", "Paired p", "Paired p, Holm"]


def comparison_row(test: Comparison, metrics: Mapping[str, str], methods: Mapping[str, str], *opening: str) -> Row:
    """``metrics`` and ``methods`` give the labels. A significant difference is bold."""
    names = metrics[test.metric], methods[test.method_a], methods[test.method_b]
    p_values = (f"{p:.2g}" for p in (test.p_two_sample, test.p_paired, test.p_paired_holm))
    cells = [*opening, str(test.count), *names, f"{test.mean_difference:+,.3f}", *p_values]
    return Row(cells, bold=test.p_paired_holm < SIGNIFICANCE)
