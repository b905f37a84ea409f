"""Test whether sets of taxa change together in a study, against the study's null signatures."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.data.views import build_typed_frame
from microbelink.evidence_synthesis.cohorts import add_measured_nodes, compute_cohort_test_mask
from microbelink.evidence_synthesis.contaminants import UNAVAILABLE_NOTE
from microbelink.io.values import convert_signs_to_directions
from microbelink.matching.null_models import simulate_hit_directions
from microbelink.matching.signature import add_taxon_nodes
from microbelink.matching.study import MeasuredStudy
from microbelink.matching.study_signatures import StudySignatures
from microbelink.matching.taxon_sets import (
    DISEASE_COLLECTION,
    TRAIT_COLLECTION,
    USER_COLLECTION,
    SetCollection,
    UserTaxonSets,
    are_traits_available,
    build_disease_collection,
    build_trait_collection,
    build_user_collection,
)
from microbelink.stats.enrichment import (
    TaxonSets,
    compute_set_means,
    compute_set_statistics,
    compute_set_sums,
    run_set_tests,
    stratify_taxa,
)
from microbelink.stats.permutation import PERMUTATION_COUNT
from microbelink.utils.logs import log_warning

MIN_SET_SIZE = 3
MEMBER_SEPARATOR = "; "


def _estimate_prevalences(signatures: StudySignatures) -> np.ndarray:
    """Return a prevalence per microbe of `signatures`: in the study's samples, or else in the cohorts at its site."""
    signature = signatures.observed
    data = signature.data
    if isinstance(signatures.study, MeasuredStudy):
        prevalences = np.zeros(data.shape[1])
        row_prevalences = signatures.study.taxa["prevalence"].to_numpy(float, na_value=0)
        prevalences[signature.compared_taxa.microbe_indices[0]] = row_prevalences @ signature.row_weights
        return prevalences
    tests = data.tables.observations.take(np.flatnonzero(compute_cohort_test_mask(data)))
    site_mask = data.tables.contrasts.site[tests.contrast] == signatures.site
    # A taxon that a cohort did not test was too rare there, so it adds 0.
    totals = np.bincount(
        tests.microbe[site_mask], np.nan_to_num(tests.prevalence[site_mask]), len(data.tables.microbes)
    )
    return totals[data.microbe_table_indices] / max(len(np.unique(tests.contrast[site_mask])), 1)


class _SetTester:
    """The tests of collections of sets in the `study`.

    Attributes:
        microbe_indices: The microbes that a collection must have rows for, in ascending order. For a list, they include
            the taxa that only its null signatures have.
    """

    def __init__(self, study: StudySignatures) -> None:
        self._study = study
        signature = study.observed
        observed = signature.compared_taxa
        self._microbe_count = signature.data.shape[1]
        self._includes_unchanged = observed.includes_unchanged
        self.is_directed = self._includes_unchanged or bool(observed.values.any())
        microbe_mask = np.zeros(self._microbe_count, bool)
        microbe_mask[observed.microbe_indices] = True
        if not self._includes_unchanged:
            microbe_mask[study.null.microbe_indices] = True
        self.microbe_indices = np.flatnonzero(microbe_mask)
        self._observed_row_indices = self.microbe_indices.searchsorted(observed.microbe_indices[0])
        self._values = observed.values[0].astype(float)
        self._names = signature.data.microbes.names[observed.microbe_indices[0]]
        hit_signs = signature.hits.build_matrix(signature.hits.values, self._microbe_count).toarray()[0]
        self._hit_signs = hit_signs[observed.microbe_indices[0]]

    @cached_property
    def _strata(self) -> np.ndarray:
        ranks = self._study.observed.data.microbes.ranks[self.microbe_indices]
        return stratify_taxa(ranks, _estimate_prevalences(self._study)[self.microbe_indices])

    @cached_property
    def _null_directions(self) -> np.ndarray:
        """Correlated random signs for the taxa of a list, with a row per draw."""
        rng = np.random.default_rng(self._study.seed)
        observed = self._study.observed.compared_taxa
        return simulate_hit_directions(observed, self._study.loadings, PERMUTATION_COUNT, rng).values

    @cached_property
    def _null_lists(self) -> sparse.csr_array:
        """The random lists, with a row per list and a column for each of `microbe_indices`."""
        null = self._study.null
        return null.build_matrix(null.values, self._microbe_count)[:, self.microbe_indices]

    def _compute_list_statistics(self, members: sparse.csc_array) -> list[np.ndarray]:
        """Return the increased minus the decreased `members` of each set, first as observed and then under a null.

        Random lists include taxa that the study could not detect, so that null alone is anticonservative.
        """
        observed_members = members[self._observed_row_indices]
        observed_sums = self._values @ observed_members
        direction_sums = compute_set_sums(self._null_directions, observed_members)
        return [
            np.vstack([observed_sums, (self._null_lists @ members).toarray()]),
            # The negated draws make the null mean 0. A sampled mean would break the ties between the two tails.
            np.vstack([observed_sums, direction_sums, -direction_sums]),
        ]

    def _compute_p_values(self, sets: TaxonSets, signs: np.ndarray) -> np.ndarray:
        """Return the unadjusted and adjusted P values of `sets` as two rows, with NaN for an untestable set.

        The members must change in the direction in `signs`. If the study has its unchanged taxa, they must also differ
        from the other taxa, or any set would be significant in a study in which most taxa decrease.
        """
        # The family must not depend on which taxa were hits.
        family_mask = np.minimum(sets.member_counts, sets.other_counts) >= MIN_SET_SIZE
        p_values = np.full((2, len(signs)), np.nan)
        if family_mask.any() and self.is_directed:
            family = sets.select_sets(family_mask)
            if self._includes_unchanged:  # Every signature has the same taxa, in ascending order.
                rng = np.random.default_rng(self._study.seed)
                statistics = compute_set_statistics(self._values, self._study.null.values, family, self._strata, rng)
            else:
                statistics = self._compute_list_statistics(family.members)
            p_values[:, family_mask] = run_set_tests(statistics, signs[family_mask])
        return p_values

    def _compute_mean_z(self, observed_sets: TaxonSets) -> np.ndarray:
        """Return the mean z scores of the members and of the other taxa of `observed_sets`, or NaN for a list."""
        taxon_counts = np.array([observed_sets.member_counts, observed_sets.other_counts])
        defined_mask = (taxon_counts > 0) & self._includes_unchanged
        return np.where(defined_mask, np.vstack(compute_set_means(self._values[None], observed_sets)), np.nan)

    def _format_members(self, members: sparse.csc_array, signs: np.ndarray) -> list[str]:
        """Return the names of each set's `members`, with the largest change toward its sign in `signs` first."""
        members = members.sorted_indices()
        member_lists = []
        for (start, stop), sign in zip(pairwise(members.indptr), signs, strict=True):
            member_indices = members.indices[start:stop]
            order = np.argsort(-sign * self._values[member_indices], kind="stable")
            member_lists.append(MEMBER_SEPARATOR.join(self._names[member_indices[order]]))
        return member_lists

    def build_table(self, collection: SetCollection) -> pd.DataFrame:
        """Return a row per set of `collection`, in ascending order of P value."""
        observed_sets = collection.sets.select_taxa(self._observed_row_indices)
        members = observed_sets.members
        signs = np.sign(self._values @ members)
        too_small_mask = observed_sets.member_counts < MIN_SET_SIZE
        p_values, adjusted_p_values = np.where(too_small_mask, np.nan, self._compute_p_values(collection.sets, signs))
        mean_z, other_mean_z = self._compute_mean_z(observed_sets)
        columns = {
            "collection": np.full(len(signs), collection.name, object),
            "taxon_set": np.array(collection.set_names, object),
            "direction": convert_signs_to_directions(signs * ~np.isnan(p_values)),
            "taxa": observed_sets.member_counts.astype(int),
            "hits_increased": ((self._hit_signs > 0) @ members).astype(int),
            "hits_decreased": ((self._hit_signs < 0) @ members).astype(int),
            "mean_z": mean_z,
            "other_mean_z": other_mean_z,
            "p_value": p_values,
            "p_adjusted": adjusted_p_values,
            "members": np.array(self._format_members(members, signs), object),
        }
        table = build_typed_frame(columns)
        return table.sort_values(["p_adjusted", "p_value", "taxa"], ascending=[True, True, False], kind="stable")


def compute_enrichment(signatures: StudySignatures, user_sets: UserTaxonSets | None) -> pd.DataFrame:
    """Return a row per set of `user_sets`, per trait, and per disease signature that is large enough to test.

    Args:
        signatures: The study's signatures.
        user_sets: The user's sets, if any. They are tested even if the traits cannot be downloaded.

    Raises:
        InputError: If `user_sets` is None and the sources of the traits cannot be downloaded.
    """
    # A set can include taxa that have no evidence.
    extended_data = add_taxon_nodes(add_measured_nodes(signatures.reference_data), signatures.study.taxa["taxid"])
    signatures = replace(signatures, reference_data=extended_data)
    data = signatures.observed.data
    site = signatures.site
    tester = _SetTester(signatures)
    if not tester.is_directed:
        log_warning("The list has no directions, so the members of each taxon set are counted and not tested.")
    collections = []
    if user_sets is not None:
        collections.append(build_user_collection(user_sets, data, tester.microbe_indices))
    if user_sets is None or are_traits_available(data):
        collections.append(build_trait_collection(data.microbes.lineages[tester.microbe_indices], site))
    else:
        log_warning(UNAVAILABLE_NOTE)
    collections.append(build_disease_collection(data, tuple(tester.microbe_indices.tolist()), site))
    table = pd.concat([tester.build_table(collection) for collection in collections])
    return table[(table["taxa"] >= MIN_SET_SIZE) | (table["collection"] != DISEASE_COLLECTION)].reset_index(drop=True)


def format_enrichment_methods(table: pd.DataFrame, is_measured: bool, user_sets: UserTaxonSets | None) -> str:
    """Return the methods sentences for the enrichment `table` of a study, which has samples if `is_measured`."""
    descriptions = {
        USER_COLLECTION: f"the sets of {user_sets.source_name if user_sets else ''}",
        TRAIT_COLLECTION: (
            "traits (from Madin et al. 2020, bugphyzz, eHOMD and curatedMetagenomicData, with the reagent contaminants "
            "of Eisenhofer et al. 2019 that are not residents of the site)"
        ),
        DISEASE_COLLECTION: "the established increases and decreases of each disease",
    }
    collections = "; ".join(descriptions[name] for name in table["collection"].unique())
    if table["p_value"].isna().all():
        return f"The study's taxa were counted, without a test, in these sets: {collections}."
    null = "the same permutations of the samples" if is_measured else "results that were simulated in the same way"
    if table["mean_z"].notna().any():
        statistic = (
            "A set's P value was the largest of three two-sided tests: of its members' mean z score and of that mean's "
            f"difference from the other taxa, against {null}, and of the difference against {PERMUTATION_COUNT} "
            "permutations of the taxa within strata of rank and prevalence."
        )
    else:
        statistic = (
            "A set's P value was the larger of two two-sided tests of its increased minus its decreased members: "
            "against random lists of equally often reported taxa, and against correlated random signs of the same taxa."
        )
    return (
        f"Sets with at least {MIN_SET_SIZE} of the study's taxa were tested for enrichment: {collections}. "
        f"{statistic} P values were adjusted by the max-T method within each collection."
    )
