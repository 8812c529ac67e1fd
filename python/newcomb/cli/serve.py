"""`newcomb serve`."""

import socket
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path

from pydantic import PositiveInt

from newcomb.api.model import MarketModel
from newcomb.base.arrays import Record
from newcomb.base.errors import MissingExtraError, OptionError
from newcomb.base.model import Model
from newcomb.cli.common import Running
from newcomb.cli.flags import Count, add_flags, parsed


class _Server(Model):
    """The settings of the server.

    Args:
        port: The port to listen on, or 0 for any free one.
        max_upload_mb: The size of the largest upload, in megabytes.
        max_jobs: How many screens may run at once.
        model: A model that `newcomb fit` wrote, against which POST /api/score prices declarations.
    """

    port: Count = 8750
    max_upload_mb: PositiveInt = 1024
    max_jobs: PositiveInt = 2
    model: Path | None = None


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_flags(parser, "server", _Server, Running, leave_out=("threads", "progress"))


def run(arguments: Record) -> None:
    """Serve on the loopback interface until interrupted."""
    try:
        import python_multipart  # noqa: F401 - FastAPI would only miss it at the first form
        import uvicorn

        from newcomb.web.app import create_app
    except ImportError:
        raise MissingExtraError.of("web") from None
    server = parsed(_Server, arguments)
    model = MarketModel.load(server.model) if server.model else None
    try:
        listener = socket.create_server(("127.0.0.1", server.port))
    except (OSError, OverflowError) as error:
        raise OptionError(
            f"cannot listen on port {server.port} ({error}): choose another --port"
        ) from None
    port = listener.getsockname()[1]
    app = create_app(
        port, max_upload_bytes=server.max_upload_mb * 2**20, max_jobs=server.max_jobs, model=model
    )
    print(f"Open http://127.0.0.1:{port}/?token={app.state.token}")
    print(
        (
            "The address holds the token, which the API takes as a bearer token. Ctrl-C stops the "
            "server and removes all uploads."
        ),
        flush=True,
    )
    # The access log would record the token and the traders searched for.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, proxy_headers=False, timeout_graceful_shutdown=1
    )
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
