"""Check that the effects, stated directions and group means of a result agree."""

from typing import NoReturn

import numpy as np

from microbelink.io.groups import normalize_group_name
from microbelink.io.results import annotations
from microbelink.io.results.table import ResultTable, ResultTerm
from microbelink.utils.errors import InputError


def compute_sign_agreement(term: ResultTerm, values: np.ndarray, other_values: np.ndarray, threshold: float) -> float:
    """Return the mean product of the signs of `values` and `other_values`, or NaN if no row has both signs.

    Only the rows of `term` that are significant at `threshold` count, if any of them has both signs.
    """
    sign_products = np.nan_to_num(np.sign(values) * np.sign(other_values))
    p_values = term.rows.get("q", term.rows.get("p"))
    if p_values is not None and sign_products[p_values <= threshold].any():
        sign_products = sign_products[p_values <= threshold]
    return float(sign_products[sign_products != 0].mean()) if sign_products.any() else np.nan


def raise_direction_conflict(table: ResultTable, header: str, conflicting_source: str) -> NoReturn:
    """Raise an InputError stating that the column `header` of `table` conflicts with `conflicting_source`."""
    raise InputError(
        f"In {table.name}, the directions in {header!r} conflict with {conflicting_source}. Correct the file, or "
        "remove the columns that belong to another comparison."
    )


def check_effect_against_means(term: ResultTerm, table: ResultTable, mean_indices_by_group: dict[str, int]) -> None:
    """Raise InputError if the effects of `term` mostly oppose its group's mean minus its reference's mean.

    `mean_indices_by_group` gives the column of `table` with each group's means.
    """
    indices_by_key = {normalize_group_name(group): index for group, index in mean_indices_by_group.items()}
    group_index = indices_by_key.pop(normalize_group_name(term.group), None)
    if term.reference or len(indices_by_key) > 1:
        reference_index = indices_by_key.get(normalize_group_name(term.reference))
    else:
        reference_index = next(iter(indices_by_key.values()), None)
    if group_index is None or reference_index is None:
        return
    differences = annotations.compute_mean_differences(table, group_index, reference_index)
    if compute_sign_agreement(term, term.rows["effect"].to_numpy(), differences, table.options.threshold) < 0:
        raise_direction_conflict(
            table,
            term.headers_by_role["effect"],
            f"the group means {table.headers[group_index]!r} and {table.headers[reference_index]!r}",
        )


def check_directions(term: ResultTerm, table: ResultTable) -> None:
    """Raise InputError if a stated direction of `term`, such as "up", opposes the sign of the effect in its row.

    `table` is the result table that contains `term`.
    """
    effects = term.rows["effect"].to_numpy()
    stated_signs = np.array([statement.sign for statement in term.rows["statement"]])
    if (effects < 0).any() and compute_sign_agreement(term, effects, stated_signs, table.options.threshold) < 1:
        raise_direction_conflict(table, term.headers_by_role["effect"], repr(term.headers_by_role["statement"]))


def check_stated_groups(term: ResultTerm, table: ResultTable) -> None:
    """Raise InputError if the groups that `term` states to be higher are mostly lower by the means or the effects.

    `table` is the result table that contains `term`.
    """

    def check_agreement(source: str, group: str, reference: str, differences: np.ndarray) -> None:
        signs_by_key = {normalize_group_name(group): 1, normalize_group_name(reference): -1}
        stated_signs = [
            (statement.sign or 1) * signs_by_key.get(normalize_group_name(statement.group), 0)
            for statement in term.rows["statement"]
        ]
        if compute_sign_agreement(term, np.array(stated_signs), differences, table.options.threshold) < 0:
            raise_direction_conflict(table, term.headers_by_role["statement"], source)

    mean_indices_by_group = annotations.find_group_mean_columns(table)
    if len(mean_indices_by_group) == 2:
        (group, group_index), (reference, reference_index) = mean_indices_by_group.items()
        differences = annotations.compute_mean_differences(table, group_index, reference_index)
        check_agreement("the group means", group, reference, differences)
    if term.reference and "effect" in term.rows and (term.rows["effect"] < 0).any():
        check_agreement(
            repr(term.headers_by_role["effect"]), term.group, term.reference, term.rows["effect"].to_numpy()
        )
