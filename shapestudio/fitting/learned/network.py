"""A small neural network that says, from the greys around a voxel, which structures the voxel lies in.

It is written out in numpy so that it is stored as plain arrays, and so that its training can be cancelled:
scikit-learn's multilayer perceptron swallows Ctrl+C and returns a half-trained network.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit

from shapestudio.core.arrays import Array, frozen
from shapestudio.core.errors import ShapeStudioError
from shapestudio.core.progress import SILENT, Progress

_BATCH = 256
_PEAK_LEARNING_RATE = 4e-3
_WARM_UP = 0.05  # the share of the steps over which the learning rate rises; it then falls to zero
_WEIGHT_DECAY = 0.05
_MOMENTUM, _SQUARE_MOMENTUM, _EPSILON = 0.9, 0.99, 1e-7  # Adam's
_MAX_LOGIT = 20.0  # keeps gradients out of the subnormal range, where arithmetic is very slow


@dataclass(frozen=True, eq=False)
class Network:
    """A multilayer perceptron with rectified linear units.

    Attributes
    ----------
    layers : tuple of array (inputs + 1, outputs)
        Each layer's weights, with its biases as the last row.
    """

    layers: tuple[Array, ...]

    def __post_init__(self) -> None:
        layers = tuple(frozen(layer, np.float32) for layer in self.layers)
        sound = layers and all(layer.ndim == 2 and np.isfinite(layer).all() for layer in layers)
        if not sound or any(first.shape[1] + 1 != len(second) for first, second in pairwise(layers)):
            raise ShapeStudioError("the layers of the model's network do not fit together")
        object.__setattr__(self, "layers", layers)

    def logits(self, features: Array) -> Array:
        """(N, outputs) the log odds of each output, for ``features`` (N, inputs)."""
        return _activations(self.layers, features)[-1]


def train_network(
    features: Array,
    targets: Array,
    rows: Array,
    widths: Sequence[int],
    steps: int,
    rng: np.random.Generator,
    progress: Progress = SILENT,
) -> Network:
    """Minimise the cross-entropy by Adam with decoupled weight decay.

    Parameters
    ----------
    features : array (N, inputs)
        In single precision, and of about unit size.
    targets : array (N, outputs)
        Probabilities. The outputs are independent, so that one structure may lie inside another.
    rows : array of int
        The examples to learn from.
    widths : sequence of int
        Of the hidden layers.
    steps : int
    rng : Generator
    progress : Progress

    References
    ----------
    Loshchilov and Hutter, "Decoupled weight decay regularization", ICLR, 2019.
    """
    shapes = [(before + 1, after) for before, after in pairwise([features.shape[1], *widths, targets.shape[1]])]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    weights, slopes, velocity, squares, change = np.zeros((5, ends[-1]), np.float32)
    layers, gradients = (
        [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        for flat in (weights, slopes)
    )
    for layer in layers:
        layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    for step in progress.track(range(steps)):
        batch = rows[rng.integers(len(rows), size=_BATCH)]
        *inputs, logits = _activations(layers, features.take(batch, axis=0))
        errors = (expit(logits.clip(-_MAX_LOGIT, _MAX_LOGIT)) - targets[batch]) / _BATCH
        for index in reversed(range(len(layers))):
            np.matmul(inputs[index].T, errors, out=gradients[index][:-1])
            errors.sum(axis=0, out=gradients[index][-1])
            if index:
                errors = errors @ layers[index][:-1].T
                errors *= inputs[index] > 0
        slopes += 1e-12  # a unit that is never active would otherwise decay into the subnormal range too
        velocity += (1 - _MOMENTUM) * (slopes - velocity)
        squares += (1 - _SQUARE_MOMENTUM) * (slopes * slopes - squares)
        done = (step + 1) / steps
        rate = _PEAK_LEARNING_RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        np.sqrt(squares, out=change)
        change += _EPSILON
        np.divide(velocity, change, out=change)
        weights *= 1 - rate * _WEIGHT_DECAY
        weights -= rate * change
    return Network(tuple(layer.copy() for layer in layers))


def _activations(layers: Sequence[Array], features: Array) -> list[Array]:
    """The input of each layer, and then the output of the last."""
    values = [features]
    for layer in layers:
        output = values[-1] @ layer[:-1]
        output += layer[-1]
        values.append(output if layer is layers[-1] else np.maximum(output, 0, out=output))
    return values
