"""The definition of each column heading. A page lists the definitions of the headings that its tables display."""

HEADING_DEFINITIONS = {
    "Direction": "Higher (increased) or lower (decreased) in subjects with the disease than in controls.",
    "Evidence says": "The direction that papers and cohorts give, taken together.",
    "Grade": (
        "How firmly studies agree on the direction. Strong needs three that found the change and moderate two, with"
        " few against; these two are called established. Mixed means that they disagree."
    ),
    "Caveat": (
        "A likely contaminant belongs to a genus that occurs in laboratory reagents and is not a known resident of the"
        " site. Unreferenced records are database entries that cite no paper. A paper with both directions, such as in"
        " two comparisons, counts under neither. Explained by: adjusting for that covariate, which differs between the"
        " groups, leaves P >= 0.05. Fails LinDA: a log-ratio test, which allows for compositions, has P >= 0.05 or the"
        " other direction."
    ),
    "Kind of control": (
        "Healthy people; a population that is not screened; patients without the disease; relatives or household"
        " members; or unaffected tissue of the same subject."
    ),
    "Mean z": "The mean z score of the set's members. A positive value is an increase in the cases.",
    "Adjusted P of the set": "P, allowing for the number of sets in the same collection.",
    "Papers": "Papers that report the microbe as changed. Each counts once.",
    "Cohorts": "Public case-control cohorts in which it was measured, whether or not it changed.",
    "AUC (95% CI)": (
        "The probability that a case has more of the microbe than a control, with its 95% interval. 0.5 is no change."
    ),
    "Specificity": "1 for a change particular to this disease, and 0 for one that is as common in other diseases.",
    "Possible confounders": (
        "Exposures that are common in the disease (model-labelled), and are associated with the same change in stool,"
        " so might explain it."
    ),
    "Correlation": "From -1 to 1: how the taxon's relative abundance varies with the exposure.",
    "Closer to": "Whether the study is significantly closer to the exposure or to the disease.",
    "Prevalence": "The proportion of samples that contain the microbe.",
    "P": "The probability of a result at least this extreme under the null hypothesis.",
    "Established": "Changes with a strong or moderate grade, at any site and rank.",
    "Relation": (
        "Each change is established in at least one disease. Shared or opposite: it is in both. Unchanged in the other:"
        " cohorts there rule out all but a small effect. Unsettled: the evidence there is insufficient."
    ),
    "Confirmation": (
        "The probability that a new cohort finds a significant change in the expected direction, if it detects it."
    ),
    "Probability": "The probability that the next paper on the disease at this site reports it, unless a note differs.",
    "Lift": "That probability over the one for any disease at the site. Above 1, it is particular to this disease.",
    "Score": "A model-specific measure. It orders the rows, and is not a probability.",
    "Expected direction": "Whether cases are expected to have more (increased) or less (decreased) than controls.",
    "Expected AUC": "The expected probability that a case has more of the microbe than a control. 0.5 is no change.",
    "Samples per group": "Cases, and as many controls, for a confirmation of 80%. Empty if no size is enough.",
    "Scope": "This disease, if the prediction is specific to it and its own studies of the microbe agree.",
    "Known from": "Papers, if one reports the pair. Cohorts, if they establish a change that no paper reports.",
    "Grouped relatives": "Further candidates of this genus, which has at most three of any ten rows.",
    "Known in": "A broader disease for which the microbe is already reported.",
    "Already linked": "A parent or child taxon that is already reported for the disease.",
    "Similarity": (
        "From -1 to 1: how closely your taxa match what distinguishes the disease from illness in general. It is "
        "reduced for a disease with little evidence."
    ),
    "Adjusted P": "P, allowing for the number of diseases that were compared.",
    "Shared taxa": "Significant taxa of your study that are also reported or established for that row.",
    "Agreeing": "Shared taxa for which most studies of the disease found your direction.",
    "Opposing": "Shared taxa for which most found the other direction. The rest are split, or have no direction.",
    "Verdict": (
        "Known: most studies that found it changed agree. Contradicts: most found the other direction. Mixed: they"
        " disagree. Related: reported only for a relative, a broader disease or another site. New: no study in this"
        " data found it changed. Not replicated: established, but not found here despite 80% power. Inconclusive:"
        " established, and this study cannot tell. Unresolved: the name is no NCBI taxon."
    ),
    "AUC": "The probability that a case has more of the taxon than a control. 0.5 is no change.",
    "Signature's AUC": (
        "The estimated probability that a case has a higher score than a control, with its 95% interval. 0.5 is chance."
    ),
    "q": "The smallest false discovery rate at which the taxon is significant.",
    "Informed q": (
        "The smallest false discovery rate at which the taxon is significant, with each direction weighted by the"
        " effect predicted from other studies of the disease."
    ),
    "Studies for": "Papers and cohorts that found it changed in the same direction as this study.",
    "Studies against": "Those that found it changed in the other direction.",
    "Status": "How the name was matched to the NCBI taxonomy.",
    "Stratum": "The subset of the held-out data that the row describes.",
    "Leak check": "Whether an external method shows signs of having used the held-out data. Passing is no proof.",
    "AUC within disease": (
        "The probability that a held-out link outranks an unknown one of the same disease. 0.5 is random."
    ),
    "Global AUC": "The same among all pairs, where knowing which diseases are much studied is enough to do well.",
    "AUPR": "The area under the curve of precision against recall, among all pairs.",
    "MRR": "The mean of 1 over each held-out link's rank.",
    "Confirmed of the top 10": (
        "The proportion of a top 10 that the held-out cohort finds changed in the predicted direction."
    ),
    "Direction right": "The proportion of the held-out cohort's changes whose direction was predicted.",
    "In the surer half": "The same, for the half of them with the most confident predictions.",
} | {f"Hits@{k}": f"The proportion of held-out links that rank in their disease's top {k}." for k in (10, 20, 50)}
# A comparison has these columns for each of its diseases, and defines them once.
HEADING_DEFINITIONS |= {"Grade (a)": HEADING_DEFINITIONS["Grade"], "AUC (a)": HEADING_DEFINITIONS["AUC (95% CI)"]}
