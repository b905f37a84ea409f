"""The design of each row of a user's association table, from a design column or from the row's groups."""

import pandas as pd

from microbelink.io.designs import CASE_CONTROL, DESIGNS, INTERVENTION, OTHER, ContrastDesign, classify_design
from microbelink.io.groups import CASES, CONTROLS, GroupAssignment
from microbelink.io.raw_table import map_unique_values
from microbelink.io.values import DECREASED, INCREASED, parse_count
from microbelink.ontology.text import normalize_key

_DESIGN_BY_KEY = {normalize_key(design): design for design in DESIGNS} | {"case control study": CASE_CONTROL}
_DESIGN_BY_KEY |= dict.fromkeys(
    ("rct", "trial", "clinical trial", "randomized controlled trial", "interventional"), INTERVENTION
)
_OPPOSITE_DIRECTIONS = {INCREASED: DECREASED, DECREASED: INCREASED}
_SAMPLE_CELL_COUNT = 200


def _contains_group_names(column: pd.Series) -> bool:
    """Return whether most cells of `column` are names. A "Controls" column equally often contains subject counts."""
    cells = [cell for cell in column.unique()[:_SAMPLE_CELL_COUNT] if cell]
    return 2 * sum(pd.isna(parse_count(cell)) for cell in cells) > len(cells)


def _infer_design(disease: str, group: str, reference: str, group_assignment: GroupAssignment) -> ContrastDesign:
    """Return the design of `group` against `reference` in a study of `disease`.

    `group_assignment` takes precedence over `classify_design`.
    """
    group_role = group_assignment.resolve_role(group)
    reference_role = group_assignment.resolve_role(reference)
    has_assigned_role = group_assignment.get_assigned_role(group) or group_assignment.get_assigned_role(reference)
    if has_assigned_role and group_role != reference_role:
        return ContrastDesign(CASE_CONTROL, is_reversed=group_role == CONTROLS or reference_role == CASES)
    return classify_design(disease, group, reference)


def assign_designs(table: pd.DataFrame, oriented_mask: pd.Series, group_assignment: GroupAssignment) -> pd.DataFrame:
    """Return `table` with a design for each row, and with the cases as the first group of each contrast.

    A table that names no groups is case-control.

    Args:
        table: The rows. Its design column may contain values of `DESIGNS`, or study types such as "cross-sectional",
            which give no information about the groups.
        oriented_mask: The rows whose direction cell names a group, so that their direction already refers to cases.
        group_assignment: The user's cases and controls.
    """
    for group_column, count_column in (("case_group", "n_cases"), ("control_group", "n_controls")):
        if group_column in table and not _contains_group_names(table[group_column]):
            table = table.rename(columns={group_column: count_column})
    design_cells = table.get("design", pd.Series("", table.index, dtype=object))
    stated_designs = map_unique_values(design_cells, lambda cell: _DESIGN_BY_KEY.get(normalize_key(cell), ""))
    if "control_group" not in table:
        return table.assign(design=stated_designs)

    diseases = table.get("disease", table.get("disease_id"))
    case_groups = table.get("case_group", diseases)
    control_groups = table["control_group"]
    designs = []
    for stated_design, disease, case_group, control_group in zip(
        stated_designs, diseases, case_groups, control_groups, strict=True
    ):
        # A case-control study may still compare two groups of its patients, so its groups are classified too.
        if stated_design in ("", CASE_CONTROL):
            design = _infer_design(disease, case_group or disease, control_group, group_assignment)
            if stated_design and design.name == OTHER:
                design = design._replace(name=stated_design)
        else:
            design = ContrastDesign(stated_design)
        designs.append(design)

    reversed_mask = pd.Series([design.is_reversed for design in designs], table.index)
    table = table.assign(
        design=[design.name for design in designs],
        case_group=case_groups.mask(reversed_mask, control_groups),
        control_group=control_groups.mask(reversed_mask, case_groups),
    )
    if "direction" in table and reversed_mask.any():
        opposite_directions = map_unique_values(table["direction"], lambda cell: _OPPOSITE_DIRECTIONS.get(cell, cell))
        table["direction"] = table["direction"].mask(reversed_mask & ~oriented_mask, opposite_directions)
    return table
