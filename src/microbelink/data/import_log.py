"""The log of the sources that were read into a Dataset, and of the rows that were excluded."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class ImportLog:
    """The record of how a Dataset was built from its inputs.

    Attributes:
        sources: The name, version, citation and file hashes of each source.
        excluded_rows: The source, the reason and the count of the rows that are in no table.
        label_resolutions: The resolution of each distinct label, under the keys "disease" and "microbe".
        filters: A description of each filter that was applied.
    """

    sources: list[dict[str, Any]] = field(default_factory=list)
    excluded_rows: list[tuple[str, str, int]] = field(default_factory=list)
    label_resolutions: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    filters: list[str] = field(default_factory=list)

    @classmethod
    def concatenate(cls, import_logs: Sequence["ImportLog"]) -> "ImportLog":
        """Return one log with the entries of `import_logs`, in which each source appears once."""
        sources = [source for log in import_logs for source in log.sources]
        return cls(
            sources=[source for index, source in enumerate(sources) if source not in sources[:index]],
            excluded_rows=[entry for log in import_logs for entry in log.excluded_rows],
            label_resolutions={
                kind: [entry for log in import_logs for entry in log.label_resolutions.get(kind, [])]
                for kind in ("disease", "microbe")
            },
            filters=[description for log in import_logs for description in log.filters],
        )

    def with_excluded_rows(self, counts_by_source: Mapping[str, int], reason: str) -> "ImportLog":
        """Return a copy that also records the rows in `counts_by_source` as excluded for `reason`."""
        entries = [(source, reason, int(row_count)) for source, row_count in counts_by_source.items() if row_count]
        return replace(self, excluded_rows=[*self.excluded_rows, *entries])

    def count_exclusions(self, source: str) -> Counter[str]:
        """Return the number of excluded rows of `source`, by reason."""
        counts: Counter[str] = Counter()
        for entry_source, reason, row_count in self.excluded_rows:
            if entry_source == source:
                counts[reason] += row_count
        return counts

    @property
    def provenance_log(self) -> "ImportLog":
        """A copy with only the sources and filters, for a training set, which must not leak held-out rows."""
        return ImportLog(self.sources, filters=self.filters)
