"""`newcomb serve`."""

import socket
from argparse import Namespace
from contextlib import suppress

from newcomb.errors import MissingExtraError, OptionError


def run(arguments: Namespace) -> None:
    """Serve on the loopback interface until interrupted."""
    try:
        import python_multipart  # noqa: F401 - FastAPI would only miss it at the first form
        import uvicorn

        from newcomb.web.app import create_app
    except ImportError:
        raise MissingExtraError.of("web") from None
    if not (arguments.max_jobs and arguments.max_upload_mb):
        raise OptionError("--max-jobs and --max-upload-mb must be at least 1")
    try:
        listener = socket.create_server(("127.0.0.1", arguments.port))
    except (OSError, OverflowError) as error:
        raise OptionError(
            f"cannot listen on port {arguments.port} ({error}): choose another --port"
        ) from None
    port = listener.getsockname()[1]
    app = create_app(
        port, max_upload_bytes=arguments.max_upload_mb * 2**20, max_jobs=arguments.max_jobs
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
