defaults:
  - _self_
  - words: subword
  - backbone: resnet50
  - pooling: attention
  - fusion: staged
  - model: default
  - target: per_follower
  - split: auto
  - trainer: auto
  - classic: null
  - experiment: null

seed: 0
min_age_days: 14

features:
  frames: 18
  seconds: 6.0
  precision: auto  # int8 on a CPU, fp16 on a GPU; fp32 gives the reference features
  workers: null  # one for each core
  timeout: 60  # seconds for one file
