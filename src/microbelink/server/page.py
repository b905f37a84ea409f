"""The HTML page of the workspace, with its styles and script inlined."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from microbelink.server.form import FILE_PARAMETERS, FORM_OPTIONS, INAPPLICABLE_PARAMETERS
from microbelink.server.uploads import MAX_TOTAL_UPLOAD_BYTES, MAX_UPLOAD_COUNT
from microbelink.utils.limits import MAX_UPLOAD_BYTES

_ASSETS_DIRECTORY = Path(__file__).with_name("assets")
_REPORT_STYLE_PATH = Path(__file__).parents[1] / "report" / "assets" / "page.css"


@cache
def render_workspace_page(title: str) -> str:
    """Return the page with `title`. Its script selects the view by the URL path."""
    settings = {
        "optionLabels": {name: option.label for name, option in FORM_OPTIONS.items()},
        "roleLabels": FILE_PARAMETERS,
        "inapplicableParameters": INAPPLICABLE_PARAMETERS,
        "limits": {"fileBytes": MAX_UPLOAD_BYTES, "totalBytes": MAX_TOTAL_UPLOAD_BYTES, "fileCount": MAX_UPLOAD_COUNT},
    }
    environment = Environment(loader=FileSystemLoader(_ASSETS_DIRECTORY), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False}
    style_paths = (_REPORT_STYLE_PATH, _ASSETS_DIRECTORY / "workspace.css")
    return environment.get_template("workspace.html").render(
        title=title,
        settings=settings,
        style="".join(path.read_text("utf-8") for path in style_paths),
        script=(_ASSETS_DIRECTORY / "workspace.min.js").read_text("utf-8"),
    )
