folds: 5
smote: false
feature_sets:
  ngrams: [ngrams]
stack: true  # also a logistic regression over the models
models:
  naive_bayes:
    estimator: {_target_: sklearn.naive_bayes.MultinomialNB, alpha: 0.5}
  linear_svm:
    estimator: {_target_: sklearn.svm.LinearSVC, C: 0.03, dual: true, tol: 0.01}
  logistic_regression:
    estimator: {_target_: popnet.classic.estimators.logistic_regression, C: 0.3, solver: newton-cg, tol: 0.001}
  perceptron:
    estimator: {_target_: sklearn.linear_model.Perceptron, max_iter: 20}
