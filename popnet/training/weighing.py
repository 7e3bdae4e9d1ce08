"""Weighs signals on held-out rows, and asks whether they are more than chance."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar, nnls

from popnet.scorers.baseline import Floats

PROOF_Z = 2.0
_RIGHT_AT_THE_MARGIN = 0.66
_PARTNERS = 20


@dataclass(frozen=True)
class HeldOut:
    """Rows whose signals were computed without their own outcomes."""

    rows: NDArray[np.bool_]  # [videos]
    residuals: Floats  # [videos], the outcomes beyond the baseline
    tests: NDArray[np.int64]  # [videos]; only differences within a test count (all 0 where there are no tests)
    rolling: bool

    def centred(self, values: Floats) -> Floats:
        tests, values = self.tests[self.rows], values[self.rows]
        return values - (np.bincount(tests, values) / np.maximum(np.bincount(tests), 1))[tests]

    def z(self, signal: Floats) -> float:
        """By how many standard errors the signal goes with the residuals."""
        products = self.centred(signal) * self.centred(self.residuals)
        # Unless folds roll, two rows each help to predict the other, which doubles the variance.
        variance = (products**2).sum() * (1 if self.rolling else 2)
        return float(products.sum() / np.sqrt(variance)) if variance > 1e-18 else 0.0

    def z_of_each(self, signals: Mapping[str, Floats]) -> dict[str, float]:
        """As `z`, alone or once the other proven signals are taken out: a strong input's scatter hides a weak one."""
        alone = {name: self.z(signal) for name, signal in signals.items()}
        weights = self.weigh({name: signal for name, signal in signals.items() if alone[name] >= PROOF_Z})
        explained = sum((weight * signals[name] for name, weight in weights.items()), np.zeros(len(self.rows)))
        rest = replace(self, residuals=self.residuals - explained)
        return {name: z if z >= PROOF_Z else max(z, rest.z(signals[name])) for name, z in alone.items()}

    def weigh(self, signals: Mapping[str, Floats]) -> dict[str, float]:
        """Least squares with no weight below zero. Signals are on the outcome's scale, so a weight far above 1 is
        resisted: a signal that is faint in these rows may be strong in others."""
        if not signals:
            return {}
        columns = np.column_stack([self.centred(signal) for signal in signals.values()])
        pull = (self.centred(self.residuals).std() + 1e-9) * np.eye(len(signals))
        goal = np.concatenate([self.centred(self.residuals), np.zeros(len(signals))])
        return dict(zip(signals, nnls(np.vstack([columns, pull]), goal)[0].tolist(), strict=True))

    def tie_margin(self, lifts: Floats, groups: NDArray[np.int64]) -> float | None:
        """The difference in lift at which two videos of a group are ordered rightly two times in three."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self.rows))
        rows = rows[np.argsort(groups[rows], kind="stable")]
        first, second = np.hstack([np.stack([rows[:-step], rows[step:]]) for step in range(1, _PARTNERS + 1)])
        same = groups[first] == groups[second]
        if same.sum() < len(rows) / 4:  # few channels have two videos here, so pairs across channels stand in
            same[:] = True
        agreement = ((lifts[first] - lifts[second]) * np.sign(self.residuals[first] - self.residuals[second]))[same]
        agreement = agreement[agreement != 0]
        if agreement.sum() <= 0:
            return None
        scale = np.abs(agreement).mean()
        slope = minimize_scalar(lambda slope: np.logaddexp(0, -slope * agreement / scale).sum(), bounds=(1e-3, 20)).x
        return float(np.log(_RIGHT_AT_THE_MARGIN / (1 - _RIGHT_AT_THE_MARGIN)) * scale / slope)
