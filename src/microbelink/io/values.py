"""Parsing of signs, numbers, flags, years, PMIDs and DOIs from free-form cells."""

import math
import re
from urllib.parse import unquote

import numpy as np

INCREASED = "increased"
DECREASED = "decreased"
_DIRECTION_BY_SIGN = np.array([DECREASED, "", INCREASED], object)
_PUBMED_URL_PATTERN = re.compile(
    r"(?i)(?:https?://)?[\w.]{0,30}(?:pubmed\.[\w.]{1,30}/|/pubmed/(?:\?term=)?|/labs/articles/|/(?:article|abstract)/med/)"
    r"(\d{1,9})\b/?(?:\?\S*)?"
)
# Excel writes TRUE and FALSE in its user's language.
_EXCEL_TRUE = {"wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar", "prawda", "pravda", "sant", "sann", "sand"}
_EXCEL_TRUE |= {"tosi", "igaz", "doğru", "истина"}
_EXCEL_FALSE = {"falsch", "faux", "falso", "onwaar", "fałsz", "nepravda", "falskt", "usann", "falsk", "epätosi"}
_EXCEL_FALSE |= {"hamis", "yanliş", "ложь"}
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf", re.ASCII)


def convert_directions_to_signs(directions: np.ndarray) -> np.ndarray:
    """Return 1 for each increase in `directions`, -1 for each decrease, and 0 otherwise."""
    return (directions == INCREASED).astype(int) - (directions == DECREASED)


def convert_signs_to_directions(signs: np.ndarray) -> np.ndarray:
    """Return the direction of each value in `signs`, with an empty string for 0."""
    return _DIRECTION_BY_SIGN[np.sign(signs).astype(int) + 1]


def parse_number(cell: str) -> float:
    """Return the number in `cell`, which may have a decimal point or a decimal comma, or NaN.

    A strict bound, such as "<0.001", gives the nearest float that satisfies it.
    """
    if _NUMBER_PATTERN.fullmatch(cell):
        return float(cell)
    normalized_cell = "".join(cell.split()).lower().strip("'*").replace(",", ".").replace("−", "-").replace("–", "-")
    normalized_cell = re.sub(r"^(?:p|q|fdr|padj)(?:-?val(?:ue)?)?(?=[<>≤≥=])|[†‡#§]+$", "", normalized_cell)
    normalized_cell = re.sub(r"[x×]10\^?", "e", normalized_cell)
    if normalized_cell.startswith("(") and normalized_cell.endswith(")"):
        normalized_cell = "-" + normalized_cell[1:-1]
    digits = normalized_cell.lstrip("<>≤≥=").removesuffix("%")
    if not _NUMBER_PATTERN.fullmatch(digits):
        return math.nan
    numeric_value = float(digits) / (100 if normalized_cell.endswith("%") else 1)
    return math.nextafter(numeric_value, {"<": -math.inf, ">": math.inf}.get(normalized_cell[0], numeric_value))


def is_number(cell: str) -> bool:
    """Return whether `cell` parses as a number."""
    return not math.isnan(parse_number(cell))


def parse_flag(cell: str) -> bool | None:
    """Return the boolean or the significance marker in `cell` as a bool, or None if it is neither."""
    normalized_cell = re.sub(r"[\s_.]", "", cell.lower().removesuffix(".0"))
    if re.fullmatch(r"true|t|yes|y|1|sig(nificant)?|\*+", normalized_cell) or normalized_cell in _EXCEL_TRUE:
        return True
    if (
        re.fullmatch(r"false|f|no|n|0|ns|(not|non-?|no|in)sig(nificant)?", normalized_cell)
        or normalized_cell in _EXCEL_FALSE
    ):
        return False
    return None


def parse_count(cell: str) -> float:
    """Return the subject count in `cell`, such as "31" or "n = 1,031", or NaN."""
    match = re.fullmatch(r"(?:n ?= ?)?(\d{1,3}(?:[,. ]\d{3})+|\d{1,9})(?:[.,]0)?", cell.strip().lower(), re.ASCII)
    return float(re.sub(r"\D", "", match[1])) if match else math.nan


def parse_year(cell: str) -> str:
    """Return the four-digit year in `cell`, which is a year or a date, or an empty string."""
    thousands_match = re.fullmatch(r"([12])[,. '](\d{3})([.,]0+)?", cell)
    if thousands_match:
        cell = thousands_match[1] + thousands_match[2]
    years = set(re.findall(r"(?<!\d)(?:19|20)\d\d(?=\d{4}$|(?!\d))", cell, re.ASCII))
    return years.pop() if len(years) == 1 else ""


def parse_pmids(cell: str) -> list[str]:
    """Return the PMIDs in `cell`, which may contain several IDs or PubMed URLs. Other identifiers give no PMID."""
    pmid_text = _PUBMED_URL_PATTERN.sub(r" \1 ", cell)
    pmid_text = re.sub(r"(?i)pmids?|pubmed|\band\b|[.,]0+\b(?![.,]\d)", " ", pmid_text).strip(" :")
    if re.fullmatch(r"\d{1,3}([,. ']\d{3}){1,2}", pmid_text, re.ASCII):
        pmid_text = re.sub(r"\D", "", pmid_text)
    tokens = re.findall(r"[^\s:;,|/]+", pmid_text)
    if not all(re.fullmatch(r"[0-9]{1,9}", token) for token in tokens):
        return []
    return [str(int(token)) for token in tokens]


def parse_doi(cell: str) -> str:
    """Return the lowercase DOI in `cell`, which may be a publisher's URL, or an empty string."""
    doi_match = re.search(r"\b10\.\d{4,9}/[^\s?#]+", unquote(cell))
    if doi_match:
        return doi_match[0].rstrip(".,;").lower()
    nature_match = re.search(r"nature\.com/articles/([\w-]+)", cell)
    return f"10.1038/{nature_match[1].lower()}" if nature_match else ""
