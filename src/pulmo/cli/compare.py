"""pulmo compare"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import pulmo
from pulmo.cli.analyze import EngineOption
from pulmo.cli.terminal import progress, say
from pulmo.writing import require_writable, write_files


def compare(
    before: Annotated[Path, Argument(help="The earlier study, or its result.")],
    after: Annotated[Path, Argument(help="The later study, or its result.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for comparison.html and comparison.json.")],
    same_patient: Annotated[bool, Option("--same-patient", help="Two patient ids are one person.")] = False,
    engine: EngineOption = "cnn",
) -> None:
    """Show how the lesions changed between two studies of one patient."""
    from pulmo.report.follow_up import comparison_files, headline
    from pulmo.report.wording import alerts
    from pulmo.stored import is_result, load_analysis

    require_writable(out)
    with progress() as show:
        first, second = (
            load_analysis(path) if is_result(path) else pulmo.analyze(path, engine=engine, progress=show)
            for path in (before, after)
        )
        comparison = pulmo.compare(first.result, second.result, same_patient=same_patient)
        write_files(out, comparison_files(comparison, first, second, is_result(before) or is_result(after)))
    reason = [f"No trend is given, since {comparison.not_comparable_because}."] if not comparison.trend else []
    new = ", ".join(second.result.signs[key].name.lower() for key in comparison.new_signs)
    for line in (*alerts(second.result), headline(comparison), *reason, *([f"Newly seen: {new}."] if new else [])):
        say(line)
    for warning in comparison.warnings:
        say(f"Note: {warning}")
    say(f"Report: {out / 'comparison.html'}")
