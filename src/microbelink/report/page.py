"""The structure of a report, and its rendering as one self-contained HTML page.

User input reaches the page only HTML-escaped, or as JSON that the script inserts as text nodes.
"""

import base64
import gzip
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from microbelink.report.messages import format_parameters_as_words
from microbelink.report.table_serialization import serialize_table
from microbelink.utils.files import replace_undecodable_bytes
from microbelink.utils.limits import REPORT_ROW_LIMIT

_ASSETS_DIRECTORY = Path(__file__).with_name("assets")
_COMPRESSION_LEVEL = 4
"""Level 6 makes the explorer 7% smaller, and takes more than three times as long."""
_DIGEST_PREFIX_LENGTH = 12
_METHOD_CITATIONS = {
    "wmghmda": "WMGHMDA: Long and Luo, BMC Bioinformatics 2019, doi:10.1186/s12859-019-3066-0",
    "prwhmda": "PRWHMDA: Wu et al., International Journal of Biological Sciences 2018, doi:10.7150/ijbs.24539",
}


class CitedStatement(NamedTuple):
    """One sentence of a row's details, with its sources.

    Attributes:
        heading: The heading under which the sentence is shown.
        sentence: The text of the statement.
        citations: The label and URL of each study that reports exactly this statement.
    """

    heading: str
    sentence: str
    citations: Sequence[tuple[str, str | None]] = ()


class NetworkEdge(NamedTuple):
    """An edge of the network diagram, from a node to a table row.

    Attributes:
        name: The name of the node.
        kind: "disease" or "microbe".
        meaning: The legend entry of the edge.
        sign: 1 for a solid line (agreement), -1 for a dashed line (opposition), or 0 for a dotted line.
        direction: "increased" or "decreased", which is drawn as an arrow beside the node.
    """

    name: str
    kind: str
    meaning: str
    sign: int = 0
    direction: str | None = None


class NetworkSpec(NamedTuple):
    """A diagram of the `network_edges` of a table's first rows.

    Attributes:
        title: The title of the diagram.
        caption: The caption of the diagram.
        node_title: The heading of the left column, which has the edges' nodes.
        row_title: The heading of the right column, which has the rows.
    """

    title: str
    caption: str
    node_title: str = ""
    row_title: str = ""


class Figure(NamedTuple):
    """A figure that matplotlib has rendered.

    Attributes:
        title: The name of the figure and of its saved file.
        caption: The caption of the figure.
        svg: The image, which includes its own title, axis names and legend.
    """

    title: str
    caption: str
    svg: bytes


def _convert_keys_to_camel_case(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return `fields` with each key spelled as in the page's script, such as "axisTitle" for "axis_title"."""
    return {re.sub("_(.)", lambda match: match[1].upper(), key): value for key, value in fields.items()}


@dataclass
class RowDetails:
    """The content shown when a table row is expanded.

    Attributes:
        statements: The evidence for the row.
        contributions: The name and value of each term that contributes to the row's score.
        network_edges: The edges that the network diagram draws to the row.
    """

    statements: list[CitedStatement] = field(default_factory=list)
    contributions: list[tuple[str, float]] = field(default_factory=list)
    network_edges: list[NetworkEdge] = field(default_factory=list)

    @property
    def payload(self) -> dict[str, Any]:
        """The details as JSON data for the page's script."""
        return {"statements": self.statements, "contributions": self.contributions, "edges": self.network_edges}


@dataclass
class PlotSpec:
    """A plot with one line per table row. The page's script draws it, and reads these fields by name.

    Attributes:
        title: The title of the plot.
        caption: The caption of the plot.
        label: The column of row labels.
        value: The column of plotted values.
        low: The column of lower interval bounds. If it is None, the plot is a bar chart.
        high: The column of upper interval bounds.
        reference: The value at which to draw a reference line.
        axis_title: The title of the value axis. The default is the heading of `value`.
        reference_label: The legend entry of the reference line.
        series: The column whose values colour the marks and fill the legend.
    """

    title: str
    caption: str
    label: str
    value: str
    low: str | None = None
    high: str | None = None
    reference: float | None = None
    axis_title: str | None = None
    reference_label: str = "no difference"
    series: str | None = None


@dataclass
class ReportSection:
    """One table of a report, with its plots and figures.

    Attributes:
        title: The heading of the section.
        table: The rows of the section.
        column_headings: The heading of each column to display. Columns that `table` lacks are ignored.
        intro: The introductory paragraph.
        label_column: The column that identifies a row.
        row_details: The details of each row, or None if the rows cannot be expanded.
        plots: The plots that the page's script draws from `table`.
        network: The diagram of the rows' `network_edges`, or None for no diagram.
        figures: The prerendered figures.
        is_collapsed: Whether the section starts closed. A closed section is not printed.
        empty_text: The sentence that replaces a `table` with no rows.
        download_names: The CSV header of each column whose name does not say what it holds.
    """

    title: str
    table: pd.DataFrame
    column_headings: Mapping[str, str]
    intro: str = ""
    label_column: str | None = None
    row_details: list[RowDetails] | None = None
    plots: Sequence[PlotSpec] = ()
    network: NetworkSpec | None = None
    figures: Sequence[Figure] = ()
    is_collapsed: bool = False
    empty_text: str = "There is none."
    download_names: Mapping[str, str] = field(default_factory=dict)

    @property
    def payload(self) -> dict[str, Any]:
        """The section as JSON data for the page's script."""
        return {
            "title": self.title,
            "intro": self.intro,
            "emptyText": self.empty_text,
            "isCollapsed": self.is_collapsed,
            "labelColumn": self.label_column,
            "network": self.network and _convert_keys_to_camel_case(self.network._asdict()),
            "table": serialize_table(self.table, self.column_headings, self.download_names),
            "rowDetails": None if self.row_details is None else [details.payload for details in self.row_details],
            "plots": [_convert_keys_to_camel_case(asdict(plot)) for plot in self.plots],
            "figures": [figure._asdict() | {"svg": figure.svg.decode()} for figure in self.figures],
        }


def _format_data_source(source: Mapping[str, Any]) -> str:
    """Return the version, citation and file digests of `source`, or its name if it has none of them."""
    digests = ", ".join(
        f"{file_name} (SHA-256 {digest[:_DIGEST_PREFIX_LENGTH]})" for file_name, digest in source["sha256"].items()
    )
    description = ". ".join(filter(None, [source.get("version"), source.get("citation"), digests]))
    return description or source["name"]


def _format_model(model_name: str, parameters: Mapping[str, Any]) -> str:
    citation = _METHOD_CITATIONS.get(model_name, model_name)
    parameter_text = ", ".join(f"{parameter_name}={value}" for parameter_name, value in parameters.items())
    return ". ".join(filter(None, [citation, parameter_text]))


def _format_settings(provenance: Mapping[str, Any]) -> str:
    """Return the scalar entries and the query of `provenance` as `name=value` pairs, without the unset ones."""
    settings = {
        setting_name: value
        for setting_name, value in provenance.items()
        if not isinstance(value, dict | list) and setting_name != "microbelink"
    }
    settings |= provenance.get("query", {})
    pairs = [f"{setting_name}={value}" for setting_name, value in settings.items() if value not in (None, {})]
    return replace_undecodable_bytes(", ".join(pairs))


def format_provenance(provenance: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return `provenance` as the label and text of each entry in the page footer."""
    vocabularies = "; ".join(
        f"{component_name} {version}" for component_name, version in provenance["vocabularies"].items()
    )
    return [
        ("Software", f"microbelink {provenance['microbelink']}"),
        *(("Data", _format_data_source(source)) for source in provenance.get("data", [])),
        ("Vocabularies", vocabularies),
        *(
            ("Model", _format_model(component_name, parameters))
            for component_name, parameters in provenance.get("models", {}).items()
        ),
        ("Settings", _format_settings(provenance)),
    ]


def render_html_page(title: str, content: Mapping[str, Any]) -> bytes:
    """Return an HTML page with `title` that embeds `content`.

    `content` has a payload under the key "report" or "explorer". With "workspaceUrl", the header links to that URL.
    With "explorerUrl", a report's header and open rows link to the explorer there.
    """
    # Text output imports this module too.
    import orjson
    from jinja2 import Environment, FileSystemLoader

    # The default converts named tuples.
    content_json = orjson.dumps(content, default=list, option=orjson.OPT_SERIALIZE_NUMPY)
    compressed_content = gzip.compress(content_json, _COMPRESSION_LEVEL, mtime=0)
    encoded_content = base64.b64encode(compressed_content).decode()
    # An email preview runs no JavaScript, and must still show the conclusion with its warnings.
    report = content.get("report", {})
    noscript_paragraphs = [*report.get("summary", ()), *report.get("notes", ())]
    template = Environment(loader=FileSystemLoader(_ASSETS_DIRECTORY), autoescape=True).get_template("page.html")
    # The bundle is a variable, because Jinja would parse an included file. The CSP admits no other script.
    script = (_ASSETS_DIRECTORY / "page.min.js").read_text("utf-8")
    script_digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    html = template.render(
        title=title, opening=noscript_paragraphs, content=encoded_content, script=script, script_digest=script_digest
    )
    return html.encode()


@dataclass
class Report:
    """The content of one report page.

    Attributes:
        title: The title of the page.
        summary: The opening paragraphs, with the conclusion first.
        notes: The caveats. One that `summary` already contains is not repeated.
        sections: The tables, in display order.
        provenance: The provenance record of the result.
        methods: The methods paragraph, if there is one.
        command: The command line that reproduces the report, if it is known.
    """

    title: str
    summary: Sequence[str]
    notes: Sequence[str]
    sections: Sequence[ReportSection]
    provenance: Mapping[str, Any]
    methods: str = ""
    command: str | None = None

    def to_payload(self, warnings: Sequence[str] = ()) -> dict[str, Any]:
        """Return the report as JSON data for the page's script, with the run's `warnings` before the notes.

        The backticked parameters in the summary, the notes and `warnings` are spelled as words.
        """
        for section in self.sections:
            REPORT_ROW_LIMIT.require_row_count(len(section.table))
        summary_text = " ".join(self.summary)
        notes = [note for note in dict.fromkeys([*warnings, *self.notes]) if note not in summary_text]
        footer_entries = format_provenance(self.provenance)
        if self.command:
            footer_entries.insert(0, ("Command", self.command))
        if self.methods:
            footer_entries.insert(0, ("Methods", self.methods))
        return {
            "title": self.title,
            "summary": [format_parameters_as_words(paragraph) for paragraph in self.summary],
            "notes": [format_parameters_as_words(note) for note in notes],
            "sections": [section.payload for section in self.sections],
            "provenance": footer_entries,
        }

    def render_html(self, warnings: Sequence[str] = ()) -> bytes:
        """Return the report as an HTML page, with the run's `warnings` before the notes."""
        return render_html_page(self.title, {"report": self.to_payload(warnings)})
