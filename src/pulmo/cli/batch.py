"""pulmo batch"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pulmo.cli.analyze import EngineOption, ModelOption, PatternsOption, PriorOption, parse_prior
from pulmo.cli.terminal import progress, say
from pulmo.errors import InputError
from pulmo.threads import thread_count

_INTERRUPTED = 130
_FAILURES_SHOWN = 5


def batch(
    folder: Annotated[Path, Argument(help="A folder or zip of studies, in any layout.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the table, the summary and each result.")],
    clinical: Annotated[Path | None, Option(metavar="TABLE", help="Labs, swabs and signs, a row a patient.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    workers: Annotated[int | None, Option(min=1, max=256, help="Studies at once on this machine.")] = None,
    time_limit: Annotated[float, Option(metavar="SECONDS", min=0.001, max=86400, help="For one study.")] = 600,
    engine: EngineOption = "cnn",
    model: ModelOption = None,
    patterns: PatternsOption = None,
    prior: PriorOption = None,
) -> None:
    """Analyse every study in an archive into one ranked table. Run it again to carry on or update."""
    from pulmo.executors import open_executor

    workers = workers or thread_count()
    threads = max(1, thread_count() // workers)
    try:
        with (
            open_executor(scheduler, workers=workers, threads=threads, time_limit_s=time_limit) as executor,
            progress(log_every_s=5) as show,
        ):
            from pulmo.batch.job import Method
            from pulmo.batch.output import PAGE, TABLE
            from pulmo.batch.run import run_batch

            if scheduler:
                say(f"Running on {executor}", to_stderr=True)
            method = Method(engine, model and model.resolve(), patterns and patterns.resolve(), parse_prior(prior))
            cohort, done_before, remarks = run_batch(folder, out, executor, method, clinical, show)
    except KeyboardInterrupt:
        say("Stopped. Finished studies are kept, and the same command carries on.", to_stderr=True)
        raise Exit(_INTERRUPTED) from None

    failed = [row for row in cohort.rows if not row.is_analysed]
    before = f" ({done_before:,} unchanged since an earlier run)" if done_before else ""
    say(f"Studies: {len(cohort.rows):,}{before}. Analysed: {len(cohort.analysed):,}. Failed: {len(failed):,}.")
    if urgent := sum(bool(row.urgent) for row in cohort.rows):
        say(f"URGENT: possible urgent findings in {urgent:,}, at the top of the table. Review now.")
    for line in (*(f"Failed: {row.study}: {row.reason}" for row in failed[:_FAILURES_SHOWN]), *cohort.notes, *remarks):
        say(line)
    say(f"Table: {out / TABLE}")
    say(f"Summary: {out / PAGE}")
    if not cohort.analysed:
        raise InputError(folder, "none of its studies could be analysed", f"See the reasons in {out / TABLE}")
