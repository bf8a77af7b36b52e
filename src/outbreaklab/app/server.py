"""Start Streamlit, with nothing that reaches beyond this machine. `outbreaklab app` calls this."""

import signal
from pathlib import Path

from streamlit import net_util
from streamlit.web import bootstrap


def serve(address: str, port: int) -> None:
    # Streamlit would ask an outside service for this machine's address when a request comes from
    # an unknown origin, and no option turns that off.
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)
    # Given as flags, these win over any Streamlit config file or environment variable.
    settings = {
        "server.address": address,
        "server.port": port,
        "server.allowedHosts": [address, "localhost"],
        "server.enableCORS": True,
        "server.enableXsrfProtection": True,
        "server.enableAgentApi": False,
        "server.headless": True,
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": False,
        "client.toolbarMode": "minimal",
        "client.showErrorDetails": "type",
        "client.showErrorLinks": False,
        "global.developmentMode": False,
        "logger.hideWelcomeMessage": True,
        "logger.level": "warning",
        "runner.magicEnabled": False,
        # With torch loaded, a full collection after each look at the progress would starve the run.
        "runner.postScriptGC": False,
        "theme.base": "light",
        "theme.primaryColor": "#0072b2",
    }
    if hasattr(signal, "SIGHUP"):
        # Closing the terminal stops the server in the orderly way, which removes the uploads.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    bootstrap.load_config_options(settings)
    bootstrap.run(str(Path(__file__).with_name("navigation.py")), False, [], settings)
