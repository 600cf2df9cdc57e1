"""`sealane ui`."""

import asyncio
import html
import signal
import tempfile
import threading
import webbrowser
from pathlib import Path

import click

from sealane.cli.options import ClusterChoice, with_cluster
from sealane.cli.text import note
from sealane.kube.client import KubeClient


@click.command()
@click.option("-A", "--all-namespaces", is_flag=True, help="Show every namespace.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="The port on 127.0.0.1. Default: 7325 or, if that is taken, any free port.",
)
@click.option("--open", "browse", is_flag=True, help="Open the link in a browser.")
@with_cluster
def ui(cluster: ClusterChoice, all_namespaces: bool, port: int | None, browse: bool) -> None:
    """Serve the web UI on this machine until Ctrl-C, and print its link.

    Anyone who has the link can act with your credentials, so keep it to yourself.
    """
    from sealane.web.server import serving

    async def serve(client: KubeClient) -> None:
        namespaces = [] if all_namespaces else [cluster.namespace_in(client)]
        async with serving(client, namespaces, port) as link:
            stopped = asyncio.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
            where = f"namespace {namespaces[0]}" if namespaces else "all namespaces"
            note(f"Showing {where} until Ctrl-C. Open this link, and keep it to yourself:")
            click.echo(link)
            with tempfile.TemporaryDirectory(prefix="sealane-ui-") as private:
                if browse:
                    _open(link, Path(private))
                await stopped.wait()

    cluster.run(serve)


def _open(link: str, private: Path) -> None:
    """Open the link through a private file, because others can read a browser's command line."""
    file = private / "open.html"
    file.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">')

    def start() -> None:
        if not webbrowser.open(file.as_uri()):
            note("No browser was found; open the link yourself.")

    threading.Thread(target=start, daemon=True).start()  # Some browsers return only when closed.
