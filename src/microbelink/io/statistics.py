"""Detection of effect, P value and q value columns from their headers, and parsing of their cells."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.io.raw_table import clean_cell, map_unique_values
from microbelink.io.values import is_number, parse_flag, parse_number
from microbelink.ontology.text import normalize_key, normalize_whitespace, split_words
from microbelink.stats.significance import NULL_AUC
from microbelink.utils.errors import InputError

SIGNED_SCALE = "signed"  # The direction changes at 0.
RATIO_SCALE = "ratio"  # The direction changes at 1.
MAGNITUDE_SCALE = "size"  # The direction changes at 0. A column without negative values has no direction.
AUC_SCALE = "area"  # The direction changes at 0.5.

_DELIMITER = r"[\W_]{0,3}"
_RATIO_PATTERN = rf"fold{_DELIMITER}changes?|fc|fold|odds{_DELIMITER}ratio|ratio|or|rr"
# In order of preference.
_EFFECT_PATTERNS = [
    (SIGNED_SCALE, rf"(?:log|ln|lg){_DELIMITER}(?:2|10|e)?{_DELIMITER}(?:{_RATIO_PATTERN})|l2?fc"),
    (SIGNED_SCALE, r"coef(?:ficient|f)?s?|estimates?|beta|slope|rho|correlation"),
    (RATIO_SCALE, _RATIO_PATTERN),
    (
        SIGNED_SCALE,
        rf"(?:(?:mean|median|clr){_DELIMITER})?diff(?:erence)?"
        rf"(?:{_DELIMITER}(?:btw|(?:in|of|between){_DELIMITER}me(?:di)?ans?))?",
    ),
    (
        SIGNED_SCALE,
        rf"(?:cliff'?s?{_DELIMITER})?delta"
        rf"|cohen'?s?{_DELIMITER}d|hedges'?{_DELIMITER}g|rank{_DELIMITER}biserial|smd",
    ),
    (MAGNITUDE_SCALE, rf"lda(?:{_DELIMITER}scores?)?|effect(?:{_DELIMITER}size)?"),
    (AUC_SCALE, r"auc|auroc"),
]
_VALUE_SUFFIX = rf"(?:{_DELIMITER}val(?:ue)?s?)?"
_P_VALUE_PATTERN = rf"pr{_DELIMITER}[>.]{_DELIMITER}(?:[tzf]|chisq)\W*|p{_VALUE_SUFFIX}|sig(?:nificance)?"
_Q_VALUE_PATTERN = rf"q{_VALUE_SUFFIX}|fdr|p{_VALUE_SUFFIX}(?:adj(?:ust(?:ed)?)?|corr(?:ected)?|holm|bonf\w*|bh)"
_Q_VALUE_PATTERN += rf"|adj(?:usted)?p{_VALUE_SUFFIX}|pfdr|fdrp|false{_DELIMITER}discovery{_DELIMITER}rate|bh"
_ADJUSTMENT_WORDS = frozenset(
    split_words("adj adjust adjusted corr corrected correction bh by benjamini holm bonferroni bonf fwer sidak")
)
_ADJUSTMENT_METHOD_WORDS = frozenset(split_words("benjamini holm bonferroni bonf fwer sidak"))
_NON_EFFECT_WORDS = frozenset(
    split_words(
        "se stderr std error err sd sem var ci lower upper low high lo hi lcl ucl abs null intercept"
        " rank threshold cutoff"
    )
)
_METHOD_WORDS = _ADJUSTMENT_WORDS | frozenset(
    split_words(
        "value values val score raw nominal unadj unadjusted uncorrected hochberg fdr p q log log2 log10"
        " ln lg e 2 10 95"
        " clr mle map shrunk shrunken apeglm ashr model test tests t u w rank sum wilcoxon wilcox mann whitney mwu mw"
        " kruskal wallis kw welch student anova wald lrt spearman pearson deseq deseq2 edger limma maaslin maaslin2"
        " ancom ancombc bc bc2 aldex aldex2 linda lefse metagenomeseq effect size relative rel abundance abundances"
        " of the in for between groups overall mean median standardized scaled fold change estimate coefficient"
        " percent percentage points"
    )
)
_MAX_HEADER_LENGTH = 120
_SAMPLE_CELL_COUNT = 200
_WORD_START = r"(?<![a-z0-9])|(?-i:(?<=[a-z])(?=[A-Z]))"
_WORD_END = r"(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z][a-zA-Z]))"
_MISSING_NUMBER_KEYS = ("ns", "nd", "notsignificant", "div0", "num")


class StatisticColumn(NamedTuple):
    """A column whose header names a statistic.

    Attributes:
        column_index: The index of the column.
        term: The remainder of the header, which may name the groups: "CD vs HC" in "log2FC (CD vs HC)".
        scale: The scale of an effect.
        tier: The rank of the effect type. A lower tier is preferred.
    """

    column_index: int
    term: str
    scale: str = SIGNED_SCALE
    tier: int = 0


def _remove_pattern(pattern: str, header: str) -> str | None:
    """Return `header` without the first whole-word match of `pattern`, or None if there is no match."""
    if len(header) > _MAX_HEADER_LENGTH or "__" in header:
        return None
    match = re.search(rf"(?i)(?:{_WORD_START})(?:{pattern})(?:{_WORD_END})", header)
    return f"{header[: match.start()]} {header[match.end() :]}" if match else None


def strip_method_words(header_text: str) -> str:
    """Return `header_text` without the leading and trailing words that only describe the statistical method."""
    tokens = re.finditer(r"[^\W_]+[+-]?(?![^\W_])|[^\W_]+", header_text)
    term_tokens = [token for token in tokens if normalize_key(token[0]) not in _METHOD_WORDS]
    if not term_tokens:
        return ""
    start = term_tokens[0].start()
    end = term_tokens[-1].end()
    number_suffix = re.match(r"[ _.]\d+\b", header_text[end:])  # "Stage 2"
    if number_suffix:
        end += number_suffix.end()
    return normalize_whitespace(header_text[start:end])


def parse_effect_header(header: str, column_index: int = 0) -> StatisticColumn | None:
    """Return the effect that `header` names for the column at `column_index`, or None if it names no effect."""
    for tier, (scale, pattern) in enumerate(_EFFECT_PATTERNS):
        remainder = _remove_pattern(pattern, header)
        if remainder is None:
            continue
        words = set(split_words(remainder))
        if words & _NON_EFFECT_WORDS or words & {"abn", "robust", "win"} or parse_test_header(header):
            return None
        is_log_ratio = scale == RATIO_SCALE and bool(words & {"log", "log2", "log10", "ln", "lg"})
        return StatisticColumn(
            column_index, strip_method_words(remainder), SIGNED_SCALE if is_log_ratio else scale, tier
        )
    return None


def parse_test_header(header: str) -> tuple[str, str] | None:
    """Return the statistic that `header` names, "q" or "p", and the remainder of the header, or None for neither."""
    words = set(split_words(header))
    if words & {"log", "log10", "neglog10", "intercept", "threshold", "cutoff", "ratio", "n"}:
        return None
    if re.fullmatch(r"P\.? ?(?!val|adj|corr|unadj|holm|bonf|wilc)[a-z]{4,}", header):
        return None  # A species, such as "P. copri".
    if re.search(r"[<≤] ?0?[.,]\d", header):
        return None  # The header of a flag, such as "P < 0.05".
    q_remainder = _remove_pattern(_Q_VALUE_PATTERN, header)
    if q_remainder is not None:
        return "q", strip_method_words(q_remainder)
    p_remainder = _remove_pattern(_P_VALUE_PATTERN, header)
    if p_remainder is not None:
        statistic = "q" if words & _ADJUSTMENT_WORDS else "p"
        return statistic, strip_method_words(p_remainder)
    if words & _ADJUSTMENT_METHOD_WORDS and not words & {"ci", "alpha", "level"}:
        return "q", strip_method_words(header)
    return None


def find_effect_columns(headers: Sequence[str]) -> list[StatisticColumn]:
    """Return the columns of the most preferred effect type among `headers`."""
    parsed_headers = (parse_effect_header(header, index) for index, header in enumerate(headers))
    effect_columns = [column for column in parsed_headers if column]
    best_tier = min((column.tier for column in effect_columns), default=0)
    return [column for column in effect_columns if column.tier == best_tier]


def find_test_columns(headers: Sequence[str], statistic: str) -> list[StatisticColumn]:
    """Return the columns among `headers` that name `statistic`, which is "q" or "p"."""
    test_columns = []
    for index, header in enumerate(headers):
        header_statistic, term = parse_test_header(header) or (None, "")
        if header_statistic == statistic:
            test_columns.append(StatisticColumn(index, term))
    return test_columns


def _iter_distinct_cells(column: pd.Series) -> Iterator[str]:
    """Yield the distinct cells of `column` lazily, in order of first occurrence."""
    seen_cells = set()
    for cell in column.to_numpy(object):
        if cell not in seen_cells:
            seen_cells.add(cell)
            yield cell


def is_numeric_column(column: pd.Series) -> bool:
    """Return whether most of the distinct non-empty cells of `column` are numbers."""
    sample_cells = list(islice(_iter_distinct_cells(column), _SAMPLE_CELL_COUNT))
    non_flag_cells = [cell for cell in sample_cells if clean_cell(cell) and parse_flag(cell) is None]
    if not non_flag_cells:
        return any(cell.strip()[:1].isdigit() for cell in sample_cells)
    number_count = sum(is_number(cell.split("±")[0]) for cell in non_flag_cells)
    return 2 * number_count > len(non_flag_cells)


def is_flag_column(column: pd.Series) -> bool:
    """Return whether `column` has non-empty cells and all of them are boolean flags."""
    flags = (parse_flag(cell) for cell in map(clean_cell, _iter_distinct_cells(column)) if cell not in ("", "."))
    return next(flags, None) is not None and None not in flags


def parse_numeric_column(column: pd.Series, file_name: str) -> np.ndarray:
    """Return `column` of `file_name` as floats, with NaN for a cell that is empty or marked as not significant."""
    values = map_unique_values(column, parse_number).to_numpy(float)
    for line_number, cell in column[np.isnan(values)].items():
        if clean_cell(cell) and normalize_key(cell).replace(" ", "") not in _MISSING_NUMBER_KEYS:
            raise InputError(
                f"Line {line_number} of {file_name} has {cell!r} as its {column.name}, which is not a number."
            )
    return values


def parse_probability_column(column: pd.Series, file_name: str) -> np.ndarray:
    """Return `column` of `file_name` as floats, or raise InputError for a value outside [0, 1]."""
    values = parse_numeric_column(column, file_name)
    out_of_range_mask = (values < 0) | (values > 1)
    if out_of_range_mask.any():
        row_index = out_of_range_mask.argmax()
        raise InputError(
            f"Line {column.index[row_index]} of {file_name} has {column.iloc[row_index]!r} as its {column.name}, "
            "which is outside 0 to 1."
        )
    return values


def center_effects(values: np.ndarray, scale: str) -> np.ndarray:
    """Return `values`, which are on `scale`, as effects that are positive for an increase.

    All effects are NaN if the values are unsigned magnitudes.
    """
    is_non_negative = not (values < 0).any()
    if scale == RATIO_SCALE and is_non_negative:
        with np.errstate(divide="ignore"):
            return np.log2(values)
    if scale == MAGNITUDE_SCALE and is_non_negative:
        return np.full(len(values), np.nan)
    return values - NULL_AUC if scale == AUC_SCALE else values
