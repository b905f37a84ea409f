"""Reading of user overrides of name resolution, each of which maps a label to an ID or a name."""

from microbelink.io.files import read_raw_table
from microbelink.io.raw_table import clean_cell
from microbelink.ontology.text import normalize_key
from microbelink.utils.errors import InputError
from microbelink.utils.files import PathLike

_LABEL_HEADERS = {"input", "label", "name", "from", "alias"}


def read_overrides(file: PathLike) -> dict[str, str]:
    """Return the target of each label in `file`.

    Only the first two columns are read, so that an edited result of `resolve` is valid input.
    """
    raw_table = read_raw_table(file)
    header_index = raw_table.find_header(lambda row: len(row) > 1 and normalize_key(row[0]) in _LABEL_HEADERS)
    start_index = 0 if header_index is None else header_index + 1
    overrides: dict[str, str] = {}
    for row in raw_table.rows[start_index:]:
        label = clean_cell(row[0])
        target = clean_cell(row[1]) if len(row) > 1 else ""
        if label and overrides.setdefault(label, target) != target:
            raise InputError(
                f"{raw_table.name} maps the label {label!r} to two targets: {overrides[label]!r} and {target!r}."
            )
    return overrides
