"""Move the boundaries between speakers to where the frames themselves put them."""

import numpy as np

from talktrack.jit import kernel
from talktrack.speakers.features import CEPSTRA, HOP_S, ORDER, Features
from talktrack.types import Floats, Integers

_PRIOR_FRAMES = 200
"""The weight of everyone's covariance in each speaker's."""
_WORST_LOG_RATIO = 8.0
"""The most that one frame can say against a speaker."""
_PAUSES_S, _SWITCH_COSTS = (0.0, 0.4), (100.0, 30.0)
"""What a change of speaker costs in log likelihood: less after a pause."""
_LEAST_VARIANCE = 1e-4
"""Keeps the covariance of a steady sound invertible."""
_BLOCK = 4096


def resegment(
    features: Features, numbers: Integers, labels: Integers, changes: Integers | None = None
) -> Integers:
    """New `labels` for the frames `numbers`, by Viterbi's algorithm and a full Gaussian each.

    `changes` are places among them at which the speaker is as likely to change as after a pause.
    """
    values = np.hstack([features.mfcc[numbers, :CEPSTRA], features.lsp[numbers, :ORDER]])
    values -= values.mean(axis=0)
    overall = (values.T @ values) / len(values) + _LEAST_VARIANCE * np.eye(values.shape[1])
    speakers = np.unique(labels)
    scores = np.empty((len(values), len(speakers)), np.float32)
    for column, speaker in enumerate(speakers):
        own = values[labels == speaker]
        own -= (mean := own.mean(axis=0))
        root = np.linalg.cholesky(
            (own.T @ own + _PRIOR_FRAMES * overall) / (len(own) + _PRIOR_FRAMES)
        )
        whitening, offset = np.linalg.inv(root).T.astype(np.float32), np.log(root.diagonal()).sum()
        for start in range(0, len(values), _BLOCK):
            white = (values[start : start + _BLOCK] - mean) @ whitening
            scores[start : start + _BLOCK, column] = -np.vecdot(white, white) / 2 - offset
    scores -= scores.max(axis=1, keepdims=True)
    costs = np.interp(np.diff(numbers, prepend=0) * HOP_S, _PAUSES_S, _SWITCH_COSTS)
    if changes is not None:
        costs[changes] = min(_SWITCH_COSTS)
    return speakers[viterbi(np.maximum(scores, -_WORST_LOG_RATIO, out=scores), costs)]


@kernel
def viterbi(scores: Floats, switch_costs: Floats) -> Integers:
    """The path through (frames, speakers) with the highest sum, less its switches' costs."""
    count, speakers = scores.shape
    totals, switched = np.zeros(speakers), np.zeros((count, speakers), np.bool_)
    leaders = np.zeros(count + 1, np.int64)
    for frame in range(count):
        by_switching = totals[leaders[frame]] - switch_costs[frame]
        for speaker in range(speakers):
            switched[frame, speaker] = by_switching > totals[speaker]
            totals[speaker] = max(totals[speaker], by_switching) + scores[frame, speaker]
        leaders[frame + 1] = totals.argmax()
    path, speaker = np.empty(count, np.int64), int(leaders[count])
    for frame in range(count - 1, -1, -1):
        path[frame] = speaker
        speaker = leaders[frame] if switched[frame, speaker] else speaker
    return path
