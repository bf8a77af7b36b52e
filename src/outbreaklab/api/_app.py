"""The `app` command."""

from importlib import import_module
from importlib.util import find_spec

from outbreaklab.api._ui import LOOPBACK, Serving
from outbreaklab.config.overrides import Override
from outbreaklab.core.build import construct
from outbreaklab.errors import UserError, missing_extra
from outbreaklab.runs.result import Result

_DEFAULT_PORT = 8501


def app(*words: str) -> Result:
    """Serve the web page on loopback until interrupted."""
    values = {override.key: override.text for override in map(Override.parse, words)}
    if unknown := values.keys() - {"port"}:
        raise UserError(f"app has no option {min(unknown)}. It takes port=N.")
    serving = construct(Serving, {"port": _DEFAULT_PORT} | values, "")
    if find_spec("streamlit") is None:
        raise missing_extra("The web page", "app")
    serving.require_free_port()
    print(f"The page starts at http://{LOOPBACK}:{serving.port} (Ctrl-C stops it).", flush=True)
    # The page is a client of this API, and is only started from here.
    import_module("outbreaklab.app.server").serve(LOOPBACK, serving.port)
    return Result()
