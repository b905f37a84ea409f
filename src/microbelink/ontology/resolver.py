"""Name resolution for one run, in which the user's overrides take precedence over the bundled ontologies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from microbelink.ontology.diseases import resolve_disease
from microbelink.ontology.resolution import Resolution
from microbelink.ontology.taxa import TaxonResolver
from microbelink.ontology.taxdump import get_taxdump_fingerprint, load_taxdump_taxonomy
from microbelink.ontology.taxonomy import load_bundled_taxonomy
from microbelink.ontology.text import normalize_key, normalize_whitespace
from microbelink.utils.errors import InputError
from microbelink.utils.files import get_file_name

ONTOLOGY_VERSIONS = {"NCBI Taxonomy": "2024-09", "MeSH": "2024", "Mondo and EFO": "as in INDRA 1.24", "STRING": "10"}


@cache
def _load_taxon_resolver(taxdump: Path | None, fingerprint: str) -> TaxonResolver:
    """Return the resolver for `taxdump`. `fingerprint` only invalidates the cache entry when the files change."""
    return TaxonResolver(load_taxdump_taxonomy(taxdump) if taxdump else load_bundled_taxonomy())


@dataclass(frozen=True)
class NameResolver:
    """A resolver of taxon and disease labels.

    Attributes:
        overrides: The ID or name that each label denotes, or "" to leave the label unresolved.
        taxdump: An NCBI taxdump that replaces the bundled taxonomy.
    """

    overrides: Mapping[str, str] = field(default_factory=dict)
    taxdump: Path | None = None

    @cached_property
    def _override_by_key(self) -> dict[str, str]:
        return {normalize_key(label): target for label, target in self.overrides.items()}

    @cached_property
    def _taxdump_fingerprint(self) -> str:
        return repr(get_taxdump_fingerprint(self.taxdump)) if self.taxdump else ""

    @property
    def taxon_resolver(self) -> TaxonResolver:
        """The resolver of taxon labels, which does not apply the overrides."""
        return _load_taxon_resolver(self.taxdump, self._taxdump_fingerprint)

    @property
    def cache_key(self) -> str:
        """A string that differs whenever labels could resolve differently."""
        return repr((sorted(self._override_by_key.items()), self._taxdump_fingerprint))

    def get_versions(self) -> dict[str, str]:
        """Return the version of each ontology in use."""
        return ONTOLOGY_VERSIONS | ({"NCBI Taxonomy": get_file_name(self.taxdump)} if self.taxdump else {})

    def validate_overrides(self) -> None:
        """Raise an InputError if the target of an override resolves to neither a taxon nor a disease."""
        for label, target in self.overrides.items():
            if target and not (resolve_disease(target).id or self.taxon_resolver.resolve_taxon(target).id):
                raise InputError(
                    f"`overrides` maps {label!r} to {target!r}, which matches no taxon or disease. "
                    "Give a known name, an NCBI taxid or a MeSH ID."
                )

    def resolve_taxon(self, label: str, taxid: str = "") -> Resolution:
        """Return the resolution of the override of `label`, or else of `label` with its accompanying `taxid`."""
        target = self._find_override(label)
        if target is None:
            return self.taxon_resolver.resolve_taxon(label, taxid)
        return _build_override_resolution(label, self.taxon_resolver.resolve_taxon(target))

    def resolve_disease(self, label: str, disease_id: str = "") -> Resolution:
        """Return the resolution of the override of `label`, or else of `label` with its accompanying `disease_id`."""
        target = self._find_override(label)
        if target is None:
            return resolve_disease(label, disease_id)
        return _build_override_resolution(label, resolve_disease(target))

    def is_overridden(self, label: str) -> bool:
        """Return whether an override applies to `label`."""
        return self._find_override(label) is not None

    def _find_override(self, label: str) -> str | None:
        """Return the target of the override that matches the full text of `label`, or else its last level."""
        overrides = self._override_by_key
        if not overrides:
            return None
        last_level = label.replace("|", ";").rsplit(";", 1)[-1]
        leaf_name = last_level.split("__", 1)[-1]
        return overrides.get(normalize_key(label), overrides.get(normalize_key(leaf_name)))


def _build_override_resolution(label: str, target_resolution: Resolution) -> Resolution:
    """Return `label` as a synonym of `target_resolution`, or as unresolved if that has no ID."""
    if not target_resolution.id:
        return Resolution(normalize_whitespace(label), "unresolved")
    return target_resolution._replace(status="synonym", is_near_match=False, has_code=False)
