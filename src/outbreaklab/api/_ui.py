"""The `ui` command."""

import socket
from pathlib import Path

from outbreaklab.config.compose import compose
from outbreaklab.core.build import construct
from outbreaklab.errors import UserError
from outbreaklab.options import options
from outbreaklab.runs.result import Result
from outbreaklab.tracking import server
from outbreaklab.tracking.runs import finished_runs, log_folder
from outbreaklab.tracking.store import Tracking

LOOPBACK = "127.0.0.1"


@options
class Serving:
    port: int = 5000
    serve: bool = True

    def require_free_port(self) -> None:
        try:
            socket.create_server((LOOPBACK, self.port)).close()
        except (OSError, OverflowError) as error:
            raise UserError(f"Port {self.port} is not free. Choose another with port=N.") from error


def ui(*words: str) -> Result:
    """Serve MLflow on loopback until interrupted, after loading the runs under `from`."""
    config, base = compose(words), compose()
    source = config.pop("from", None)
    serving = construct(Serving, {key: config[key] for key in config.keys() - base.keys()}, "")
    tracking = construct(Tracking, config["tracking"], "tracking")
    result = Result(title=f"MLflow store: {tracking.shown_address()}")
    if source:
        runs = finished_runs(Path(source).expanduser())
        if not runs:
            raise UserError(
                f"{source} holds no finished run. For experiments/, run `dvc pull` first."
            )
        for run in runs:
            log_folder(tracking, run)
        result.findings.append(f"{len(runs)} runs from {source} are in the store.")
    if tracking.address().startswith(("http://", "https://")):
        result.findings.append(f"Open {tracking.shown_address()} in a browser.")
    elif serving.serve:
        serving.require_free_port()
        with tracking.connect() as (_, experiment):
            url = f"http://{LOOPBACK}:{serving.port}"
        print(*result.findings, f"MLflow starts at {url} (Ctrl-C stops it).", sep="\n", flush=True)
        server.serve(tracking.address(), LOOPBACK, serving.port, experiment)
        return Result()
    return result
