# MLflow: `uri`, or else MLFLOW_TRACKING_URI, or else mlflow.db in the working directory.
enabled: true
uri: null
experiment: outbreaklab
