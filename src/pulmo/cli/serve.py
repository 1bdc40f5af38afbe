"""pulmo serve"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from pulmo.cli.terminal import say


def serve(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free one.")] = 8000,
    demo: Annotated[bool, Option("--demo", help="Fill an empty data folder with synthetic studies.")] = False,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The data folder: pulmo-data, or for the demo pulmo-demo-data.")
    ] = None,
    setup_link: Annotated[bool, Option("--setup-link", help="Print a link that resets an administrator.")] = False,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs TLS.")] = "127.0.0.1",
    url: Annotated[str | None, Option(metavar="https://NAME", help="Where users reach the server.")] = None,
    tls_cert: Annotated[Path | None, Option(metavar="FILE", help="The certificate chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, Option(metavar="FILE", help="Its private key.")] = None,
    proxy: Annotated[str | None, Option(metavar="ADDRESS", help="A reverse proxy that ends TLS.")] = None,
    dicom: Annotated[Path | None, Option(metavar="FILE", help="The DICOM node's settings; without, it is off.")] = None,
    quiet_period: Annotated[float, Option(min=0, metavar="SECONDS", help="Without an image, until analysis.")] = 10,
    workers: Annotated[int, Option(min=1, max=64, metavar="N", help="Studies that are analysed at once.")] = 2,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Analyse on this Dask cluster instead.")] = None,
    time_limit: Annotated[float, Option(min=0.001, metavar="SECONDS", help="For one study's analysis.")] = 300,
    max_upload: Annotated[float, Option(min=0.001, metavar="MB", help="For one upload, packed or unpacked.")] = 4096,
    keep_free: Annotated[float, Option(min=0, metavar="MB", help="Disk space below which studies are refused.")] = 500,
) -> None:
    """Run the triage worklist: web pages, an HTTP API and, if configured, a DICOM node."""
    from pulmo.worklist.address import Address

    address = Address(host, port, url, tls_cert, tls_key, proxy)

    from pulmo.worklist.server import Settings, run

    os.umask(0o077)
    settings = Settings(
        data=data or Path("pulmo-demo-data" if demo else "pulmo-data"),
        demo=demo,
        setup_link=setup_link,
        dicom=dicom,
        quiet_s=quiet_period,
        workers=workers,
        scheduler=scheduler,
        time_limit_s=time_limit,
        upload_limit_mb=max_upload,
        reserve_mb=keep_free,
    )
    run(address, settings, say)
