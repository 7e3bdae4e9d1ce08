folds: 5
smote: false
feature_sets:
  deep: [deep]
  channel: [channel]
  cues: [cues, columns]
  all: [deep, channel, cues, columns]
stack: false
models:
  svr:
    estimator: {_target_: sklearn.svm.SVR, epsilon: 0.3, tol: 0.01}
    grid: {C: [1, 5]}
