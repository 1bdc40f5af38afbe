"""pulmo demo"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from pulmo.cli.analyze import analyze_into
from pulmo.cli.terminal import say

_VOLUME_TOLERANCE = 0.05  # relative
_INVOLVEMENT_TOLERANCE_POINTS = 2.0


def demo(out: Annotated[Path, Option(metavar="DIR", help="The folder for the report.")] = Path("pulmo-demo")) -> None:
    """Analyse a synthetic chest, and check the result against its known answer."""
    from pulmo.measure.volumes import measure
    from pulmo.scan.phantom import make_phantom

    scan, masks = make_phantom()
    known, found = measure(scan, masks), analyze_into(out, scan).result
    is_right = True
    for side, true in known.involvement.by_side.items():
        own = found.involvement.by_side[side]
        lung_ml, true_ml, share, true_share = (x or 0 for x in (own.lung_ml, true.lung_ml, own.percent, true.percent))
        say(f"The {side} lung: {lung_ml:.0f} mL, {share:.1f}% involved; known: {true_ml:.0f} mL, {true_share:.1f}%")
        is_right &= abs(lung_ml / true_ml - 1) <= _VOLUME_TOLERANCE
        is_right &= abs(share - true_share) <= _INVOLVEMENT_TOLERANCE_POINTS
    if not is_right:
        say("Self-check FAILED: Pulmo gives wrong answers on this machine. Reinstall it.", to_stderr=True)
        raise Exit(1)
    say("Self-check passed.")
