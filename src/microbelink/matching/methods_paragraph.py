"""The paragraph for the methods section of the study's paper."""

from collections.abc import Mapping
from typing import Any

from microbelink.cohort.reader import NOT_A_TAXON
from microbelink.cohort.table import MIN_PREVALENCE
from microbelink.data.exclusion import EXCLUDED_PREFIX
from microbelink.datasets.exposures import EXPOSURE_SOURCES
from microbelink.matching.study import MeasuredStudy, ResultStudy, UserStudy
from microbelink.matching.taxon_names import PARTIAL_TAXON_MATCH
from microbelink.stats.permutation import PERMUTATION_COUNT
from microbelink.utils.errors import format_count

_TEST_DESCRIPTIONS = {
    "rank": "a linear model on ranks",
    "linda": "LinDA (doi:10.1186/s13059-022-02655-5), without winsorization",
    "ancombc2": "ANCOM-BC2 (doi:10.1038/s41592-023-02092-7) as implemented in scikit-bio",
}


def _describe_excluded_samples(study: MeasuredStudy) -> list[str]:
    """Return the sentence that counts the excluded samples of `study` by reason, if there are any."""
    design = study.analysis.design
    counts = study.cohort_file.excluded_sample_counts | {
        "with a missing covariate or block": study.incomplete_sample_count,
        "to equalize the samples per subject": len(design.subjects.subjects) - len(design.cohort.is_case),
    }
    excluded_count = sum(counts.values())
    if not excluded_count:
        return []
    total_text = format_count(excluded_count + len(design.cohort.is_case), "sample")
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
    return [f"Of {total_text}, {excluded_count:,} {'was' if excluded_count == 1 else 'were'} excluded: {reasons}."]


def _describe_samples(study: MeasuredStudy, subset: Mapping[str, Any] | None) -> list[str]:
    """Return the sentences on how the samples of `study` were selected by `subset`, filtered and normalized."""
    design = study.analysis.design
    features = study.cohort_file.features
    sentences = []
    if subset:
        conditions = []
        for column, values in subset.items():
            values_text = " or ".join(map(str, values)) if isinstance(values, list) else values
            conditions.append(f"{column} {values_text}")
        sentences.append(f"The analysis was limited to samples with {' and '.join(conditions)}.")
    sentences += _describe_excluded_samples(study)
    exclusions = sorted(set(features["exclusion"][features["abundance"] > 0]) - {"", NOT_A_TAXON})
    if exclusions:
        sentences.append(f"Reads that were {' or '.join(exclusions)} were removed.")
    for check in design.checks:
        if check.check == "missing values":
            sentences.append(f"Samples with no value of {check.column} were excluded: {check.finding}")
        elif check.check == "samples per subject":
            sentences.append("Samples were dropped until both groups had the same numbers of samples per subject.")
    if design.depth.is_thinned:
        sentences.append("Sequencing depth differed, so reads were subsampled to the same distribution in both groups.")
    scaling = (
        "divided by each sample's total"
        if study.cohort_file.is_rescaled
        else "retained as proportions of the whole sample"
    )
    has_species = "species" in design.cohort.taxon_ranks[study.analysis.tested_indices]
    ranks = "genera and species" if has_species else "genera"
    sentences.append(f"Abundances were {scaling}, and finer features were summed to {ranks}.")
    if design.averaging_matrix.shape[0] < design.averaging_matrix.shape[1]:
        sentences.append(f"Samples of one subject and group, identified by {design.subjects.source}, were averaged.")
    return sentences


def _describe_model(study: MeasuredStudy) -> str:
    """Return the phrase that names the test of `study` and its covariates."""
    design = study.analysis.design
    terms = [f"{covariate.name} ({'categorical' if covariate.levels else 'linear'})" for covariate in design.covariates]
    if design.options.block is not None:
        terms.append(f"a fixed effect for each {design.options.block}")
    if design.pair_count:
        terms.append(
            f"a fixed effect for each of the {design.pair_count:,} values of {design.subjects.column} in both groups"
        )
    test = _TEST_DESCRIPTIONS[study.analysis.method]
    if study.analysis.method != "rank":
        test += ", with each zero replaced by half the taxon's smallest value"
    if terms:
        return f"{test}, adjusted for {', '.join(terms)}"
    if study.analysis.method == "rank":
        return "two-sided Mann-Whitney tests with a t reference (a linear model on ranks), with no covariates"
    return f"{test}, with no covariates"


def _describe_measured_study(study: MeasuredStudy, subset: Mapping[str, Any] | None) -> list[str]:
    """Return the sentences on the analysis of `study`, whose samples were selected by `subset`."""
    analysis = study.analysis
    cohort = study.cohort_file.cohort
    cases_text = f"the cases (labeled {cohort.case_name}; n = {analysis.model.is_case.sum():,})"
    controls_text = f"the controls (labeled {cohort.control_name}; n = {(~analysis.model.is_case).sum():,})"
    block_clause = " within blocks" if analysis.model.blocks.any() else ""
    permuted_quantity = "the group's residuals on the covariates" if analysis.design.covariates else "the labels"
    permutations_text = f"{PERMUTATION_COUNT} permutations of {permuted_quantity}{block_clause} (seed {analysis.seed})"
    null_clause = (
        "" if analysis.result.null_tests is None else f", and with the null distribution from {permutations_text}"
    )
    sentences = [
        *_describe_samples(study, subset),
        f"The {len(analysis.tested_indices):,} taxa present in at least {MIN_PREVALENCE:.0%} of the subjects were "
        f"compared between {cases_text} and {controls_text} by {_describe_model(study)}.",
        "Effects are AUCs from the model on ranks.",
        f"The false discovery rate over all those taxa was controlled at {study.threshold:g} by the Benjamini-Hochberg "
        f"step-up procedure with Storey's estimate of the null fraction{null_clause}.",
    ]
    if study.taxa["significant"].any():
        covariates = ", ".join(check.column for check in study.robustness[1] if check.is_retested)
        covariate_clause = (
            f", and with each covariate that differed between the groups ({covariates})" if covariates else ""
        )
        sentences.append(
            f"Each hit was retested by LinDA{covariate_clause}; it was taken to survive at P < 0.05 in the same "
            "direction."
        )
    sentences.append(
        "Richness, Shannon diversity, and Bray-Curtis PERMANOVA and dispersion were tested under the same design. "
        f"P values for PERMANOVA, disease similarity and agreement came from {permutations_text}."
    )
    return sentences


def _describe_result_study(study: ResultStudy) -> list[str]:
    """Return the sentences on the significance criterion and the null model of `study`."""
    criterion = (
        f"a false discovery rate of {study.threshold:g}" if study.uses_prior else study.result.significance_criterion
    )
    return [
        f"Of {len(study.taxa):,} taxa in a result read as {study.result.tool_name}, "
        f"{study.taxa['significant'].sum():,} were significant ({criterion}).",
        f"P values for disease similarity and agreement came from {PERMUTATION_COUNT} simulated results, in which "
        "taxa were correlated as in public stool cohorts.",
    ]


def format_exposure_methods(disease: str | None) -> str:
    """Return the sentences on the comparison with exposures, and on the confounders of `disease` if it is given."""
    sources = "; ".join(f"{source.version} ({source.citation})" for source in EXPOSURE_SOURCES.values())
    text = (
        "The signature was compared with those of drugs, diet, stool frequency, microbial load, age, sex and BMI by "
        f"cosine similarity, with max-T adjustment over the exposures under the same null model. The sources were: "
        f"{sources}."
    )
    if disease is None:
        return text
    return (
        f"{text} An exposure was named as a possible confounder of a taxon if a model-labelled table lists it as "
        f"common in {disease}, and it was associated with the same change at a false discovery rate of 0.05."
    )


def format_methods_paragraph(
    study: UserStudy, disease: str | None, site: str | None, provenance: Mapping[str, Any]
) -> str:
    """Return a paragraph on the analysis of `study` and the evidence on `disease` at `site`, from `provenance`."""
    if isinstance(study, MeasuredStudy):
        sentences = _describe_measured_study(study, provenance["query"].get("subset"))
    else:
        sentences = _describe_result_study(study)
    if "q_informed" in study.taxa and study.taxa["q_informed"].notna().any():
        role = "defined significance" if study.uses_prior else "is reported beside it, and did not define significance"
        sentences.append(
            "A second q value weighted each taxon's two one-sided hypotheses by the effect predicted from the "
            f"evidence on {disease}, without this study's labels; it {role}."
        )
    vocabularies = provenance["vocabularies"]
    gtdb_clause = ", GTDB's table of release 220" if (study.taxa["taxon_match"] == PARTIAL_TAXON_MATCH).any() else ""
    sentences.append(
        f"Names were resolved with NCBI Taxonomy ({vocabularies['NCBI Taxonomy']}){gtdb_clause} and MeSH "
        f"({vocabularies['MeSH']})."
    )
    sources = "; ".join(
        source.get("version", source["name"]) + (f" ({source['citation']})" if "citation" in source else "")
        for source in provenance["data"]
    )
    scope = (disease or "each disease") + (f" at the {site} site" if site else "")
    sentences.append(
        f"With microbelink {provenance['microbelink']}, the results were compared with the "
        f"{', '.join(provenance['designs'])} evidence on {scope} in these sources: {sources}."
    )
    if site and provenance["query"].get("site") is None:
        sentences.append("The site was not specified, and was inferred from the taxa.")
    filters = provenance.get("filters", [])
    excluded_studies = [
        filter_description.removeprefix(EXCLUDED_PREFIX)
        for filter_description in filters
        if filter_description.startswith(EXCLUDED_PREFIX)
    ]
    if excluded_studies:
        sentences.append(f"These studies were excluded from that evidence: {', '.join(excluded_studies)}.")
    sentences.append(
        "Each study had one vote, and cohorts' effects were pooled by random-effects meta-analysis. A finding was "
        "taken as established where its evidence was graded strong or moderate."
    )
    return " ".join(sentences)
