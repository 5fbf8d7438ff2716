"""Training in bfloat16, scoring in float32, and the pieces written out for speed."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import lmtrain
from lmtrain.neural import layers
from lmtrain.neural.lstm_kernel import LstmKernel
from lmtrain.neural.model import DropoutRates, LanguageModel
from lmtrain.neural.outputs import LOSSES, cross_entropy
from lmtrain.neural.trainer import Trainer
from lmtrain.recipe import load_recipe


def test_the_lstm_kernel_is_torch_s_lstm():
    torch.manual_seed(0)
    lstm = torch.nn.LSTM(3, 5).double()
    inputs = torch.randn(6, 2, 3, dtype=torch.float64, requires_grad=True)
    state, pull = torch.randn(2, 2, 5).double(), torch.randn(6, 2, 5).double()
    wanted = [inputs, *lstm.parameters()]

    outputs, last = lstm(inputs, state.chunk(2))
    expected = outputs, torch.cat(last), torch.autograd.grad(outputs, wanted, pull)
    weight = torch.cat([lstm.weight_ih_l0, lstm.weight_hh_l0], dim=1)
    outputs, last = LstmKernel.apply(inputs, weight, lstm.bias_ih_l0 + lstm.bias_hh_l0, state)
    torch.testing.assert_close(
        (outputs, last, torch.autograd.grad(outputs, wanted, pull)), expected
    )


def test_cross_entropy_is_torch_s():
    scores, labels = torch.randn(7, 9, requires_grad=True), torch.randint(9, (7,))
    ours, theirs = (f(scores, labels) for f in (cross_entropy, torch.nn.functional.cross_entropy))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(3 * loss, scores) for loss in (ours, theirs)))


@pytest.mark.parametrize(
    ("recipe", "output", "kernel_size"),
    [
        *(("default", output, 480) for output in LOSSES),
        ("long", "sampled-softmax", 1),
        *((f"ptb/{name}", "softmax", 480) for name in ("wd-srnn", "d-lsrc-100", "nmm-l100-r100")),
    ],
)
def test_bfloat16_learns_what_float32_does(recipe, output, kernel_size, monkeypatch, hide_gpu):
    hide_gpu()
    monkeypatch.setattr(layers, "_KERNEL_SIZE", kernel_size)
    tokens = np.tile(np.arange(10, dtype=np.int32), 200)
    small = ["model.embedding=16", "model.hidden=16", "training.streams=4", "training.bptt=5"]
    small += [f"output.kind={output}", "training.learning_rate=0.03", "training.epochs=0.4"]

    def losses(precision):
        settings = load_recipe(recipe, overrides=[*small, f"training.precision={precision}"])
        trainer = Trainer(settings, np.full(10, 0.1), tokens)
        return [trainer.step() for _ in range(30)]

    rounded, exact = losses("bfloat16"), losses("float32")
    assert rounded != exact
    assert np.mean(rounded[-10:]) == pytest.approx(np.mean(exact[-10:]), rel=0.1, abs=0.02)


def test_the_last_steps_use_the_full_softmax():
    small = ["training.streams=4", "training.bptt=5", "training.epochs=1", "output.samples=3"]
    recipe = load_recipe(overrides=[*small, "output.full_finish=0.2"])
    trainer = Trainer(recipe, np.full(500, 1 / 500), np.arange(200, dtype=np.int32))
    # Among three samples and the target, a guess is right far more often than among 500 words.
    losses = np.array([trainer.step() for _ in range(10)])
    assert (losses > 4).tolist() == [False] * 8 + [True] * 2
    with pytest.raises(lmtrain.LmtrainError, match="full_finish = 0"):
        load_recipe("long", overrides=["output.kind=bnce"])


@pytest.mark.parametrize("kind", ["word", "variational"])
def test_what_each_dropout_of_embeddings_shares(kind):
    torch.manual_seed(0)
    model = LanguageModel(load_recipe(), np.full(40, 1 / 40), DropoutRates(**{kind: 0.5}))
    words, seen = torch.randint(40, (30, 8)), []
    model.encoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model(words, {})
    scales = (seen[0] / model.tables.embedding[words]).detach()
    assert set(scales.unique().tolist()) == {0, 2}
    if kind == "word":
        assert all(scales[words == word].unique().numel() == 1 for word in words.unique())
    else:
        assert (scales == scales[0]).all()
        assert (scales[0, 0] != scales[0, 1]).any()


HOST = """
import sys, torch, lmtrain
from lmtrain.neural.precision import full_precision

backends = torch.backends
backends.cudnn.conv.fp32_precision = "ieee"
backends.cudnn.rnn.fp32_precision = "tf32"
backends.mkldnn.matmul.fp32_precision = "bf16"
with full_precision(torch.device("cuda")):
    assert backends.cudnn.rnn.fp32_precision == "ieee"
with torch.autocast("cpu"):
    print(lmtrain.load(sys.argv[1]).score(["The cat purrs."])[0].surprisal_bits)
assert backends.cudnn.rnn.fp32_precision == "tf32"
assert backends.mkldnn.matmul.fp32_precision == "bf16"
"""


def test_a_host_program_s_precision_settings_change_no_score_and_stay(trained):
    printed = subprocess.check_output([sys.executable, "-c", HOST, trained], text=True)
    expected = lmtrain.load(trained).score(["The cat purrs."])[0].surprisal_bits
    assert float(printed) == pytest.approx(expected, abs=1e-5)
