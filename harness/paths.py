"""Where the checkout and the public data are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("PULMO_DATA", ROOT.parent / "shared" / "data"))
