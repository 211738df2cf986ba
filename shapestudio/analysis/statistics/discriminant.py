"""Linear discriminant analysis with equal priors and Ledoit and Wolf's shrinkage, so there is nothing to tune."""

import numpy as np

from shapestudio.core.arrays import Array


def group_log_odds(training: Array, labels: Array, tests: Array) -> Array:
    """(T, G) the log odds of each group against the rest for ``tests`` (T, K). ``labels`` (N,) count from 0."""
    means = np.array([training[labels == group].mean(axis=0) for group in range(labels.max() + 1)])
    deviations = training - means[labels]
    spreads = deviations.std(axis=0)
    spreads = np.maximum(spreads, 1e-9 * max(training.std(axis=0).max(), 1e-290))
    weights = np.linalg.solve(_shrunk_covariance(deviations / spreads), (means / spreads).T)
    evidence = (tests / spreads) @ weights - np.einsum("gk,kg->g", means / spreads, weights) / 2
    rest = [np.logaddexp.reduce(np.delete(evidence, group, axis=1), axis=1) for group in range(len(means))]
    return evidence - np.stack(rest, axis=1)


def _shrunk_covariance(deviations: Array) -> Array:
    count, size = deviations.shape
    covariance = deviations.T @ deviations / count
    target = np.eye(size) * max(np.trace(covariance) / size, 1e-12)
    gap = np.sum((covariance - target) ** 2)
    noise = (np.mean((deviations**2).sum(axis=1) ** 2) - np.sum(covariance**2)) / count
    shrinkage = np.clip(noise / gap, 1e-9, 1.0) if gap > 0 else 1.0
    return (1 - shrinkage) * covariance + shrinkage * target
