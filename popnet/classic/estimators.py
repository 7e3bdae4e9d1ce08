"""scikit-learn's estimators, built from the configuration."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from numpy.typing import NDArray
from sklearn.base import is_regressor
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit, StratifiedKFold, StratifiedShuffleSplit
from sklearn.pipeline import Pipeline

from popnet.errors import PopnetError, import_extra
from popnet.settings import ClassicSettings

_SEARCH_ROWS = 600  # a grid is searched on this many of a fold's training rows, and judged on as many others
_SMOTE_NEIGHBOURS = 5
_STACK_FOLDS = 3


def logistic_regression(C: float, **arguments: Any) -> LogisticRegression:
    """Weighing all rows by `C` has its effect. scikit-learn 1.10 deprecates it, and 1.9 lacks its successor."""
    return LogisticRegression(class_weight={0: C, 1: C}, **arguments)


def build_estimator(name: str, config: Mapping[str, Any], seed: int) -> Any:
    try:
        estimator = instantiate(config["estimator"], _convert_="all")
    except (InstantiationException, KeyError) as error:
        raise PopnetError(f"classic.models.{name}.estimator cannot be built: {error.__cause__ or error}") from error
    return estimator.set_params(**{key: seed for key in estimator.get_params() if key.endswith("random_state")})


def _tuned(estimator: Any, grid: Mapping[str, Any], smote: bool, labels: NDArray[np.bool_], seed: int) -> Any:
    """SMOTE is inside the search, so no synthetic row is ever judged."""
    regresses, size = is_regressor(estimator), min(_SEARCH_ROWS, len(labels) // 2)
    rarer = min(labels.sum(), (~labels).sum()) * size // len(labels)
    pipeline = Pipeline([("model", estimator)])
    if smote and not regresses and rarer > 2:
        sampler = import_extra("imblearn.over_sampling", "classic").SMOTE(
            k_neighbors=min(_SMOTE_NEIGHBOURS, rarer - 2), random_state=seed
        )
        pipeline = import_extra("imblearn.pipeline", "classic").Pipeline([("smote", sampler), ("model", estimator)])
    if not grid or rarer < 2:
        return pipeline
    split = (ShuffleSplit if regresses else StratifiedShuffleSplit)(
        1, train_size=size, test_size=size, random_state=seed
    )
    choices = {f"model__{key}": list(values) for key, values in grid.items()}
    return GridSearchCV(pipeline, choices, scoring="neg_mean_squared_error" if regresses else "roc_auc", cv=split)


def build_models(settings: ClassicSettings, labels: NDArray[np.bool_], seed: int) -> dict[str, Any]:
    return {
        name: _tuned(build_estimator(name, config, seed), config.get("grid", {}), settings.smote, labels, seed)
        for name, config in settings.models.items()
    }


def build_stack(models: Mapping[str, Any], seed: int) -> StackingClassifier:
    """The final regression learns from the members' out-of-fold scores."""
    folds = StratifiedKFold(_STACK_FOLDS, shuffle=True, random_state=seed)
    return StackingClassifier(list(models.items()), LogisticRegression(), cv=folds)


def final_step(model: Any) -> Any:
    model = getattr(model, "best_estimator_", model)
    return model[-1] if isinstance(model, Pipeline) else model


def judge_with(model: Any, features: Any, cut: float) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A score that ranks, and whether the model calls each video popular."""
    if is_regressor(final_step(model)):
        return (scores := model.predict(features)), scores > cut
    if hasattr(model, "decision_function"):
        return (scores := model.decision_function(features)), scores > 0
    # Logs keep apart the probabilities that naive Bayes rounds to 1.
    with np.errstate(divide="ignore"):
        logs = (
            model.predict_log_proba(features)
            if hasattr(model, "predict_log_proba")
            else np.log(model.predict_proba(features))
        )
    return (scores := np.nan_to_num(logs[:, 1] - logs[:, 0], posinf=1e9, neginf=-1e9)), scores > 0


def linear_form(model: Any) -> tuple[NDArray[np.float64], float] | None:
    """The slopes and intercept of a linear classifier's margin."""
    model = final_step(model)
    if hasattr(model, "feature_log_prob_"):
        return model.feature_log_prob_[1] - model.feature_log_prob_[0], float(np.diff(model.class_log_prior_)[0])
    return (np.ravel(model.coef_), float(np.ravel(model.intercept_)[0])) if hasattr(model, "coef_") else None
