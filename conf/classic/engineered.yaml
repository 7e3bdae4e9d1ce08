folds: 10
smote: true
feature_sets:
  engineered: [engineered]
  title: [title_vectors]
  description: [description_vectors]
  engineered+title: [engineered, title_vectors]
  all: [engineered, title_vectors, description_vectors]
stack: false
models:
  knn:
    estimator: {_target_: sklearn.neighbors.KNeighborsClassifier, weights: distance}
    grid: {n_neighbors: [5, 25]}
  naive_bayes:
    estimator: {_target_: sklearn.naive_bayes.GaussianNB}
    grid: {var_smoothing: [1.0e-9, 0.1]}
  rbf_svm:
    estimator: {_target_: sklearn.svm.SVC, tol: 0.01}
    grid: {C: [0.5, 4]}
  random_forest:
    estimator: {_target_: sklearn.ensemble.RandomForestClassifier, n_estimators: 60, max_samples: 0.5}
    grid: {min_samples_leaf: [1, 8]}
  adaboost:
    estimator:
      _target_: sklearn.ensemble.AdaBoostClassifier
      n_estimators: 50
      estimator: {_target_: sklearn.tree.DecisionTreeClassifier, max_depth: 1, max_features: sqrt}
    grid: {learning_rate: [0.4, 1.0]}
  mlp:
    estimator: {_target_: sklearn.neural_network.MLPClassifier, hidden_layer_sizes: [32], max_iter: 30, learning_rate_init: 0.003}
    grid: {alpha: [0.01, 1.0]}
