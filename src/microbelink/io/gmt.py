"""A reader of the GMT format: one set per line, as a name, a description and the members, separated by tabs."""

import re

from microbelink.io.files import get_display_name, read_text_file
from microbelink.utils.errors import InputError
from microbelink.utils.files import PathLike

_MIN_FIELD_COUNT = 2


def read_gmt(file: PathLike) -> dict[str, list[str]]:
    """Return the members of each set in `file`, by the set's name. A line with "#" first and no tab is a comment.

    Raises:
        InputError: If a line has no name or no tab, or if a name is repeated.
    """
    members_by_name: dict[str, list[str]] = {}
    for line_number, line in enumerate(re.split(r"\r\n?|\n", read_text_file(file)), start=1):
        fields = [field.strip() for field in line.split("\t")]
        if not any(fields) or (line.startswith("#") and not any(fields[1:])):
            continue
        location = f"{get_display_name(file)}, line {line_number}"
        if len(fields) < _MIN_FIELD_COUNT or not fields[0]:
            raise InputError(f"{location}: expected a set name, a description and taxa, separated by tabs.")
        set_name, _, *members = fields
        if set_name in members_by_name:
            raise InputError(f"{location}: the set name {set_name!r} is repeated. Give each set a unique name.")
        members_by_name[set_name] = [member for member in members if member]
    return members_by_name
