"""Select one term from the terms of a result. Contrasts are never pooled."""

from microbelink.io.groups import CASES, normalize_group_name
from microbelink.io.results.table import NUMERIC_ROLES, ResultTable, ResultTerm
from microbelink.utils.errors import AmbiguityError, InputError, format_list


def select_term(terms: list[ResultTerm], table: ResultTable) -> ResultTerm:
    """Return the only one of `terms`, or the one that the options of `table` select by its name or its case group.

    Raises:
        AmbiguityError: The options match several terms, or none.
    """
    covariate = table.options.covariate
    if not terms:
        raise InputError(f"{table.name} has no term other than the intercept.")
    if covariate is not None and not any(term.name for term in terms):
        raise InputError(f"{table.name} has no covariates, so `covariate={covariate!r}` does not apply. Omit it.")

    candidates = terms if covariate is None else _find_terms_by_name(terms, covariate)
    if len(candidates) > 1:
        case_terms = [term for term in candidates if _has_assigned_cases(term, table)]
        if len(case_terms) == 1:
            candidates = case_terms
    if len(candidates) != 1:
        problem = "results for several contrasts or covariates" if candidates else f"no covariate {covariate!r}"
        numeric_names = format_list(term.name for term in candidates or terms if term.is_numeric and not term.group)
        if numeric_names:
            problem += f". Numeric variables ({numeric_names}) compare groups only if they encode them, as 0 and 1 do"
        raise AmbiguityError(
            f"{table.name} has {problem}.",
            "Which compares the cases with the controls?",
            {term.name: {"covariate": term.name} for term in candidates or terms},
        )
    _require_unique_headers(table, candidates[0])
    return candidates[0]


def _find_terms_by_name(terms: list[ResultTerm], requested_name: str) -> list[ResultTerm]:
    """Return the `terms` that are named `requested_name`, or else those that have it as an alias."""
    key = normalize_group_name(requested_name)
    exact_matches = [term for term in terms if normalize_group_name(term.name) == key]
    if exact_matches:
        return exact_matches
    return [term for term in terms if any(alias and normalize_group_name(alias) == key for alias in term.aliases)]


def _has_assigned_cases(term: ResultTerm, table: ResultTable) -> bool:
    """Return whether the options of `table` assign either group of `term` to the cases."""
    group_assignment = table.options.group_assignment
    return any(group and group_assignment.get_assigned_role(group) == CASES for group in (term.group, term.reference))


def _require_unique_headers(table: ResultTable, term: ResultTerm) -> None:
    """Raise InputError if differing columns of `table` share a header of `term`, as adjacent contrasts do."""
    for role in NUMERIC_ROLES.intersection(term.headers_by_role).difference(table.selected_columns):
        term_header = term.headers_by_role[role]
        column_indices = [index for index, header in enumerate(table.headers) if header == term_header]
        cells = table.frame.iloc[:, column_indices].to_numpy()
        if (cells != cells[:, :1]).any():
            column_numbers = format_list(index + 1 for index in column_indices)
            raise InputError(
                f"{table.name} has {len(column_indices)} columns with the header {term_header!r} ({column_numbers}), "
                "so it contains several contrasts. Keep the columns of one contrast."
            )
