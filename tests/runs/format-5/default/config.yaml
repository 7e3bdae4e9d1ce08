seed: 0
min_age_days: 14.0
inputs:
  headline:
    _target_: popnet.inputs.headline.Headline
  weekday:
    _target_: popnet.inputs.weekday.Weekday
terms:
  fusion:
    _target_: popnet.terms.neural.NeuralTerm
features:
  frames: 18
  seconds: 6.0
  as_shown: true
  precision: fp32
  workers: null
  timeout: 60.0
backbone:
  name: null
  revision: null
  pretrained: true
words:
  kind: glove
  repository: stanfordnlp/glove
  revision: null
  file: glove.6B.zip/glove.6B.300d.txt
  path: vectors.txt
  max_tokens: 48
pooling:
  _target_: popnet.nets.pooling.AttentionPool
fusion:
  joint: false
model:
  baseline: true
  precedent:
  - ngrams
  - vectors
  - similar
  - context
  outcome_weight: 1.0
  width: 8
  dropout: 0.3
  input_dropout: 0.15
  word_width: 6
target:
  measure: views
  divisor: followers
  column: null
  quantile: 0.5
  threshold: null
split:
  by: time
  val: 0.1
  test: 0.2
  least_test: 30
trainer:
  accelerator: cpu
  precision: 32-true
  distributed: false
  max_epochs: 8
  patience: 3
  batch_size: 256
  learning_rate: 0.005
  weight_decay: 0.05
  arguments: {}
finetune:
  inputs: []
  blocks: 2
  lr_scale: 0.01
  batch_size: 32
  max_epochs: 8
  augment: true
optimizer:
  _target_: torch.optim.AdamW
  lr: 0.005
  weight_decay: 0.05
  fused: true
scheduler: {}
logger: {}
callbacks:
  weight_averaging:
    _target_: popnet.training.callbacks.RunningAverage
    steps: 100
  early_stopping:
    _target_: popnet.training.callbacks.DiminishingReturns
    monitor: val_loss
    patience: 3
    min_delta: 0.0001
    share: 0.1
    from_rows: 10000
    check_on_train_epoch_end: false
classic: null
