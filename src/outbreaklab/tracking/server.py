"""MLflow's server, with a first page that lists the runs. `outbreaklab ui` calls this."""

import json
import os
import sys
from pathlib import Path

STORE_VARIABLE = "MLFLOW_BACKEND_STORE_URI"


def serve(host: str, port: int, experiment: str) -> None:
    """Serve the store that `STORE_VARIABLE` names: a command line would show its password."""
    import uvicorn
    from mlflow.server import app, constants
    from mlflow.server.fastapi_app import create_fastapi_app

    # What `mlflow server` gives its workers by default.
    os.environ |= {
        constants.BACKEND_STORE_URI_ENV_VAR: os.environ[STORE_VARIABLE],
        constants.REGISTRY_STORE_URI_ENV_VAR: os.environ[STORE_VARIABLE],
        constants.SERVE_ARTIFACTS_ENV_VAR: "true",
        constants.ARTIFACT_ROOT_ENV_VAR: "mlflow-artifacts:/",
        constants.ARTIFACTS_DESTINATION_ENV_VAR: os.environ.get(
            "MLFLOW_ARTIFACTS_DESTINATION", "./mlartifacts"
        ),
    }
    # MLflow's pages differ only after the #, which a server never sees, so no redirect would do.
    runs = json.dumps(f"#/experiments/{experiment}/runs?workflowType=machine_learning")
    script = f"<script>if (!location.hash) history.replaceState(null, '', {runs})</script>"
    index = Path(str(app.static_folder), "index.html").read_text("utf-8")
    app.view_functions["serve"] = lambda: index.replace("</head>", f"{script}</head>")
    uvicorn.run(create_fastapi_app(app), host=host, port=port, log_level="warning")


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), sys.argv[3])
