seed: 0
min_age_days: 14.0
features:
  frames: 18
  seconds: 6.0
  precision: auto
  workers: null
  timeout: 60.0
backbone:
  name: resnet50.tv_in1k
  revision: 78f3ecfdb38e06d9b8397f662e7ab8fee96026fa
words:
  kind: subword
  repository: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  revision: e8f8c211226b894fcb81acc59f3b34ba3efd5f42
  file: model.safetensors
  path: null
  max_tokens: 48
pooling:
  _target_: popnet.nets.pooling.AttentionPool
fusion:
  joint: false
model:
  baseline: false
  precedent: []
  outcome_weight: 0.0
  width: 64
  dropout: 0.3
  input_dropout: 0.15
target:
  measure: views
  divisor: none
  column: null
  quantile: 0.5
  threshold: 20000.0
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
classic:
  folds: 5
  smote: false
  feature_sets:
    ngrams:
    - ngrams
  stack: true
  models:
    naive_bayes:
      estimator:
        _target_: sklearn.naive_bayes.MultinomialNB
        alpha: 0.5
    linear_svm:
      estimator:
        _target_: sklearn.svm.LinearSVC
        C: 0.03
        dual: true
        tol: 0.01
    logistic_regression:
      estimator:
        _target_: sklearn.linear_model.LogisticRegression
        C: 0.3
        solver: liblinear
        dual: true
        tol: 0.01
    perceptron:
      estimator:
        _target_: sklearn.linear_model.Perceptron
        max_iter: 20
