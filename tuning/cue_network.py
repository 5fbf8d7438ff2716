"""The network that follows each filter, in PyTorch, with its losses."""

import numpy as np
import torch
from filter_lives import Targets
from torch import nn

from talktrack.detection.speech_cue import OUTPUTS, UNIT_ERROR, Weights
from talktrack.detection.speech_features import FEATURE_COUNT

EMBEDDING, STATE = 96, 80
DROPOUT = 0.1
GATE = np.radians(12)
"""A talker counts as found if the corrected filter is this near."""
FREEDOM = 5
"""Of Student's distribution, which the errors are taken to follow."""
CLEAR = -1e4
"""Added to the gates, it empties the LSTM between two lives."""


class Network(nn.Module):
    def __init__(self, features: np.ndarray) -> None:
        super().__init__()
        self.std, self.mean = torch.std_mean(torch.tensor(features).float(), dim=0, correction=0)
        self.std += 0.01
        self.embedding = nn.Linear(FEATURE_COUNT, EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING + 1, STATE)
        self.output = nn.Linear(STATE, OUTPUTS)

    def forward(self, features: torch.Tensor, is_gap: torch.Tensor, state: tuple | None):
        """The outputs for (time, batch, features). `is_gap` marks the steps between two lives."""
        self.lstm.weight_ih_l0.data[:, -1] = CLEAR
        scaled = (features - self.mean) / self.std
        # One mask for a whole piece is quicker, and hides more.
        mask = nn.functional.dropout(torch.ones_like(scaled[0]), DROPOUT, self.training)
        with torch.autocast("cpu", enabled=torch.cpu.get_capabilities().get("avx512_bf16", False)):
            embedded = self.embedding(scaled * mask).relu()
            hidden, state = self.lstm(torch.cat([embedded, is_gap[..., None]], -1), state)
        return self.output(hidden.float()), tuple(part.detach() for part in state)

    @torch.no_grad()
    def export(self, bin_hidden: np.ndarray, bin_output: np.ndarray) -> Weights:
        """With the features' scaling folded into the first layer."""
        scaled, lstm = self.embedding.weight / self.std, self.lstm
        layers = (
            torch.vstack([scaled.T, self.embedding.bias - scaled @ self.mean]),
            torch.vstack([lstm.weight_ih_l0[:, :-1].T, lstm.bias_ih_l0 + lstm.bias_hh_l0]),
            lstm.weight_hh_l0.T.clone(),
            torch.vstack([self.output.weight.T, self.output.bias]),
        )
        return Weights(bin_hidden, bin_output, *(layer.contiguous().numpy() for layer in layers))

    @torch.no_grad()
    def restore(self, weights: Weights) -> None:
        _, _, embedding, from_input, from_state, output = map(torch.tensor, weights)
        self.embedding.weight[:] = embedding[:-1].T * self.std
        self.embedding.bias[:] = embedding[-1] + self.mean @ embedding[:-1]
        self.lstm.weight_ih_l0[:, :-1], self.lstm.weight_hh_l0[:] = from_input[:-1].T, from_state.T
        self.lstm.bias_ih_l0[:], self.lstm.bias_hh_l0[:] = from_input[-1], 0
        self.output.weight[:], self.output.bias[:] = output[:-1].T, output[-1]


def student(errors: torch.Tensor, log_std: torch.Tensor) -> torch.Tensor:
    """The mean surprise at errors that are given in standard deviations."""
    return (log_std + (FREEDOM + 1) / 2 * torch.log1p(errors**2 / (FREEDOM - 2))).mean()


def losses(outputs: torch.Tensor, targets: Targets) -> torch.Tensor:
    """Of speech, and of the corrections to the azimuth and to the elevation."""
    log_odds, across, up, log_across_std, log_up_std = outputs.unbind(-1)
    with torch.no_grad():
        left = targets.across - UNIT_ERROR * across * log_across_std.exp()
        found = targets.speaking * ((GATE - left.abs()) / (0.1 * GATE)).sigmoid().nan_to_num()
    known = ~found.isnan()
    results = [nn.functional.binary_cross_entropy_with_logits(log_odds[known], found[known])]
    corrections = (targets.across, across, log_across_std), (targets.up, up, log_up_std)
    for true, mean, log_std in corrections:
        known = ~true.isnan()
        errors = true[known] / (UNIT_ERROR * log_std[known].exp()) - mean[known]
        results.append(student(errors, log_std[known]))
    return torch.stack(results)
