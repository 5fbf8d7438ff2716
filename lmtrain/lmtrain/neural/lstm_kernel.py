"""A wide LSTM's forward and backward pass, for a CPU with bfloat16 products.

oneDNN's own LSTM adds to the weights' whole gradient at each time step, and waits for memory. Here
that gradient is one product. Each time step is one too, with the weights on the left, where they
need no repacking, so arrays are `(features, streams)`. The gates and the cell are in float32.
"""

from typing import Any

import torch
from torch import Tensor

_sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
_tanh_backward = torch.ops.aten.tanh_backward.grad_input


class LstmKernel(torch.autograd.Function):
    """`weight` is `(4 × size, inputs + size)`, with the gates in torch's order, in the type of the
    products. `state` is the output and the cell, `(2, streams, size)`, and takes no gradient."""

    @staticmethod
    def forward(
        context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        length, streams, width = inputs.shape
        size = state.shape[2]
        # Each step's input, above the output of the step before.
        joined = weight.new_empty(length + 1, width + size, streams)
        joined[:-1, :width], joined[0, width:] = inputs.mT, state[0].T
        gates = state.new_empty(length, 4, size, streams)
        cells = state.new_empty(length + 1, size, streams)
        cells[0] = state[1].T
        squashed = torch.empty_like(cells[1:])
        biases = bias[:, None].expand(-1, streams).reshape(4, size, streams).contiguous()
        for time, step_gates in enumerate(gates):
            step_gates.copy_((weight @ joined[time]).view_as(biases)).add_(biases)
            input_gate, forget_gate, candidate, output_gate = step_gates
            # One sigmoid serves all four, since tanh(x) = 2 sigmoid(2x) - 1.
            candidate.mul_(2)
            step_gates.sigmoid_()
            candidate.mul_(2).sub_(1)
            cell = torch.mul(forget_gate, cells[time], out=cells[time + 1])
            torch.tanh(cell.addcmul_(input_gate, candidate), out=squashed[time])
            joined[time + 1, width:] = output_gate * squashed[time]
        context.save_for_backward(weight, joined, gates, cells, squashed)
        outputs = joined[1:, width:].mT.contiguous()
        last = torch.stack([outputs[-1].to(state.dtype), cells[-1].T])
        context.mark_non_differentiable(last)
        return outputs, last

    @staticmethod
    def backward(context: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        weight, joined, gates, cells, squashed = context.saved_tensors
        length, _, size, streams = gates.shape
        width = joined.shape[1] - size
        output_errors = torch.empty_like(squashed).copy_(gradient.mT)
        gate_errors = weight.new_empty(4 * size, length, streams)
        input_errors = weight.new_empty(length, width, streams)
        errors, cell_error = torch.empty_like(gates[0]), torch.zeros_like(cells[0])
        of_input, of_forget, of_candidate, of_output = errors
        total = torch.zeros_like(errors)
        transposed = weight.T.contiguous()
        for time in reversed(range(length)):
            input_gate, forget_gate, candidate, output_gate = gates[time]
            error = output_errors[time]
            _sigmoid_backward(error * squashed[time], output_gate, grad_input=of_output)
            cell_error += _tanh_backward(error.mul_(output_gate), squashed[time], grad_input=error)
            _sigmoid_backward(cell_error * candidate, input_gate, grad_input=of_input)
            _sigmoid_backward(cell_error * cells[time], forget_gate, grad_input=of_forget)
            _tanh_backward(cell_error * input_gate, candidate, grad_input=of_candidate)
            cell_error *= forget_gate
            total += errors
            gate_errors[:, time] = rounded = errors.flatten(0, 1).to(weight.dtype)
            joined_error = transposed @ rounded
            input_errors[time] = joined_error[:width]
            if time:
                output_errors[time - 1] += joined_error[width:]
        weight_error = gate_errors.flatten(1) @ joined[:-1].transpose(0, 1).flatten(1).T
        return input_errors.mT, weight_error, total.sum(dim=2).flatten(), None
