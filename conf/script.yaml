# What scripts/train.py adds to config.yaml: the things that the command takes as arguments.
defaults:
  - config
  - _self_

table: null
out: null  # by default, Hydra's folder for this job
overwrite: false
read:  # as --column, --ignore, --media, --followers, --dates and --use
  columns: {}
  ignore: []
  media: null
  followers: null
  dates: null
  use: []

hydra:
  output_subdir: null
  run:
    dir: runs/${started:%Y-%m-%d_%H-%M-%S}
  sweep:
    dir: runs/${started:%Y-%m-%d_%H-%M-%S}
