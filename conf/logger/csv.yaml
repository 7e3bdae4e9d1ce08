_target_: pytorch_lightning.loggers.CSVLogger
save_dir: null  # the run folder
name: csv
