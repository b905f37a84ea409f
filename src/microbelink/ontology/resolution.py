"""The result of resolving one label."""

from typing import Literal, NamedTuple

ResolutionStatus = Literal["exact", "synonym", "approximate", "ambiguous", "unresolved"]


class Resolution(NamedTuple):
    """The taxon or disease that a label resolves to.

    Attributes:
        name: The canonical name, or the label if there is none.
        status: How the label matched.
        id: An NCBI taxid or a MeSH ID. It is empty if the label is ambiguous or unresolved.
        is_narrower: Whether the disease remains a separate node under the descriptor `id`.
        is_exposure: Whether the label is a condition that is not a disease, such as diet or age.
        is_near_match: Whether the label only approximates the taxon `id`, as an unnamed member or a
            database-specific group does.
        has_code: Whether a near match has a distinct identifier, as "Faecalibacterium SGB15315" has. A dataset does
            not merge such a label with the taxon.
        candidates: The possible resolutions of an ambiguous label.
    """

    name: str
    status: ResolutionStatus
    id: str = ""
    is_narrower: bool = False
    is_exposure: bool = False
    is_near_match: bool = False
    has_code: bool = False
    candidates: tuple["Resolution", ...] = ()

    def format_candidates(self) -> str:
        """Return the name and ID of each candidate, separated by semicolons."""
        return "; ".join(f"{candidate.name} ({candidate.id})" for candidate in self.candidates)
