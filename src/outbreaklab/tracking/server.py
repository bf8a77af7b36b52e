"""MLflow's server, with a first page that lists the runs. `outbreaklab ui` calls this."""

import json
import os
import warnings
from pathlib import Path


def serve(store: str, host: str, port: int, experiment: str) -> None:
    """Serve the store with that address in this process, until a signal stops it."""
    os.environ |= {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    warnings.simplefilter("ignore")
    import uvicorn
    from mlflow.server import app, constants
    from mlflow.server.fastapi_app import create_fastapi_app

    # What `mlflow server` gives its workers by default.
    os.environ |= {
        constants.BACKEND_STORE_URI_ENV_VAR: store,
        constants.REGISTRY_STORE_URI_ENV_VAR: store,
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
