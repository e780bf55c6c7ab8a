"""The report as one HTML page that needs no other file, and the files that go with it."""

from base64 import b64encode
from collections.abc import Callable

import jinja2

from dqn_cli.report import tables
from dqn_cli.report.analysis import Report
from dqn_cli.report.export import to_csv_files
from dqn_cli.report.figures import draw_figures
from dqn_cli.report.wording import plural, printable

PAGE = "index.html"


def report_files(
    report: Report, title: str, show: Callable[[float, str], None]
) -> dict[str, bytes]:
    """Return every file of the report, by name."""
    files, pictures = to_csv_files(report), draw_figures(report, show)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dqn_cli.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda data: b64encode(data).decode(), "plural": plural}
    page = environment.get_template("page.html").render(
        title=printable(title), report=report, tables=tables, pictures=pictures, data=list(files)
    )
    for name, picture in pictures.items():
        files |= {f"{name}.png": picture.png, f"{name}.svg": picture.svg}
    return files | {PAGE: page.encode(errors="backslashreplace")}
