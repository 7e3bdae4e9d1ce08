seed: 0
min_age_days: 14.0
features:
  frames: 18
  seconds: 6.0
  precision: fp32
  workers: null
  timeout: 60.0
backbone:
  name: resnet18.a1_in1k
  revision: main
words:
  kind: glove
  repository: stanfordnlp/glove
  revision: main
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
  width: 4
  dropout: 0.3
  input_dropout: 0.15
target:
  measure: views
  divisor: auto
  column: null
  quantile: 0.5
  threshold: null
split:
  by: auto
  val: 0.1
  test: 0.2
trainer:
  accelerator: auto
  precision: auto
  distributed: false
  max_epochs: 40
  patience: 3
  batch_size: 256
  learning_rate: 0.005
  weight_decay: 0.05
classic: null
