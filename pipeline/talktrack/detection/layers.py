"""The arithmetic of the speech cue's small networks, in forms that vectorize."""

import numpy as np

from talktrack.jit import kernel
from talktrack.types import Floats

_HALF, _ONE = np.float32(0.5), np.float32(1)


@kernel
def add_product(vector: Floats, matrix: Floats, total: Floats) -> None:
    """total += vector·matrix. Four rows at a time, so that it is stored a quarter as often."""
    whole = len(vector) // 4 * 4
    for i in range(0, whole, 4):
        a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        for j in range(len(total)):
            total[j] += (
                a * matrix[i, j]
                + b * matrix[i + 1, j]
                + c * matrix[i + 2, j]
                + d * matrix[i + 3, j]
            )
    for i in range(whole, len(vector)):
        for j in range(len(total)):
            total[j] += vector[i] * matrix[i, j]


@kernel
def affine(inputs: Floats, layer: Floats, outputs: Floats) -> None:
    """`layer` is (inputs + 1, outputs), with the bias last."""
    for j in range(len(outputs)):
        outputs[j] = layer[len(inputs), j]
    add_product(inputs, layer, outputs)


@kernel
def rectified_affine(inputs: Floats, layer: Floats, outputs: Floats) -> None:
    """`affine` of the inputs' positive parts. It reads only their rows, which are under half."""
    rows, count = np.zeros(len(inputs) + 4, np.uint64), 0
    values = np.zeros(len(rows), np.float32)
    for i in range(len(inputs)):
        rows[count], values[count] = i, max(inputs[i], np.float32(0))
        count += inputs[i] > 0
    for j in range(len(outputs)):
        outputs[j] = layer[len(inputs), j]
    for i in range(0, count, 4):
        a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
        p, q, r, s = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        for j in range(len(outputs)):
            outputs[j] += a * layer[p, j] + b * layer[q, j] + c * layer[r, j] + d * layer[s, j]


@kernel
def affine_per_bin(inputs: Floats, layer: Floats, outputs: Floats) -> None:
    """From (inputs, bins) to (outputs, bins), by `layer`, (outputs, inputs + 1).

    It takes four inputs to two outputs at a time, so their numbers must be multiples of those.
    """
    for unit in range(0, len(outputs), 2):
        one, other, first, second = layer[unit], layer[unit + 1], outputs[unit], outputs[unit + 1]
        first[:], second[:] = one[-1], other[-1]
        for i in range(0, len(inputs), 4):
            a, b, c, d = one[i], one[i + 1], one[i + 2], one[i + 3]
            e, f, g, h = other[i], other[i + 1], other[i + 2], other[i + 3]
            for k in range(len(first)):
                w, x, y, z = inputs[i, k], inputs[i + 1, k], inputs[i + 2, k], inputs[i + 3, k]
                first[k] += a * w + b * x + c * y + d * z
                second[k] += e * w + f * x + g * y + h * z


@kernel
def tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, within 1e-4."""
    x = min(max(x, np.float32(-4.97)), np.float32(4.97))
    square = x * x
    above = np.float32(135135) + square * (np.float32(17325) + square * (np.float32(378) + square))
    below = np.float32(62370) + square * (np.float32(3150) + square * np.float32(28))
    return x * above / (np.float32(135135) + square * below)


@kernel
def sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * tanh(_HALF * x)


@kernel
def log2(x: np.float32) -> np.float32:
    """Of a positive number, within 0.001: its exponent, and a cubic in its mantissa."""
    bits = np.float32(x).view(np.int32)
    exponent = np.float32(np.int32(bits >> 23) - np.int32(127))
    mantissa = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
    bend = np.float32(0.4228) - np.float32(0.1592) * mantissa
    return exponent + mantissa + mantissa * (_ONE - mantissa) * bend


@kernel
def step_lstm(gates: Floats, cell: Floats, hidden: Floats) -> None:
    """PyTorch's LSTM cell. `gates` is (input, forget, update and output gates, units)."""
    for j in range(len(cell)):
        cell[j] = sigmoid(gates[1, j]) * cell[j] + sigmoid(gates[0, j]) * tanh(gates[2, j])
        hidden[j] = sigmoid(gates[3, j]) * tanh(cell[j])
