"""The file formats of a run's report. Each loads only when it is asked for."""

from typing import Literal

from kharness.core.errors import InputError, suggestion
from kharness.core.results import Run

Format = Literal["json", "junit", "markdown", "html"]
FORMATS: dict[Format, str] = {
    "json": "the results as JSON",
    "junit": "JUnit XML",
    "markdown": "a Markdown summary",
    "html": "a page with pictures of the failures",
}


def render(run: Run, format: Format) -> str:
    """The text of the file that the command line's flag of this name writes."""
    match format:
        case "json":
            from kharness.report.json_file import encode, run_to_json

            return encode(run_to_json(run)).decode()
        case "junit":
            from kharness.report.junit import render_junit

            return render_junit(run)
        case "markdown":
            from kharness.report.markdown import render_markdown

            return render_markdown(run)
        case "html":
            from kharness.report.html import render_html

            return render_html(run)
    raise InputError(f"unknown report format '{format}'{suggestion(format, FORMATS)}")
