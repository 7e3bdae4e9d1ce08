# Needs the extra mlflow.
_target_: pytorch_lightning.loggers.MLFlowLogger
experiment_name: popnet
tracking_uri: ${oc.env:MLFLOW_TRACKING_URI,sqlite:///mlflow.db}
