"""A GPU against the CPU. The other tests run on a GPU too, where there is one."""

import numpy as np
import pytest
import torch

import lmtrain
from lmtrain.neural.trainer import Trainer
from lmtrain.recipe import load_recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

MODELS = ["fnn", "fofe", "wi-srnn", "wd-srnn", "rnn", "lstm-2", "d-lsrc-100", "nmm-l100-r100"]


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        *((f"ptb/{name}", []) for name in MODELS),
        ("ptb/lstm", ["training.fresh_starts=true", "model.tied=true", "training.clip=0.1"]),
        ("ptb/lstm", ["output.kind=bnce", "output.unigram_bias=true"]),
        ("ptb/lstm", ["output.kind=batch-softmax"]),
    ],
)
def test_steps_match_the_cpu_s(recipe, settings, hide_gpu):
    """Over the end of an epoch, in recipes that draw no random numbers."""
    recipe = load_recipe(recipe, overrides=["training.learning_rate=0.1", *settings])
    tokens = np.random.default_rng(0).integers(50, size=1000).astype(np.int32)

    def learn(device):
        trainer = Trainer(recipe, np.full(50, 1 / 50), tokens)
        assert trainer.model.device.type == device
        start = torch.nn.utils.parameters_to_vector(trainer.model.parameters())
        losses = torch.tensor([trainer.step() for _ in range(12)])
        change = torch.nn.utils.parameters_to_vector(trainer.model.parameters()) - start
        return losses, change.cpu()

    losses, change = learn("cuda")
    hide_gpu()
    expected_losses, expected_change = learn("cpu")
    torch.testing.assert_close(losses, expected_losses, rtol=1e-3, atol=0)
    assert (change - expected_change).norm() < 0.03 * expected_change.norm()


def test_scores_match_the_cpu_s(trained, farm, hide_gpu):
    def bits():
        run = lmtrain.load(trained)
        scores = run.score((farm.path / "test.txt").read_text().splitlines())
        words = [word.surprisal_bits for score in scores for word in score.words]
        return [*words, np.log2(run.evaluate(farm.path / "train.txt").perplexity)]

    on_gpu = bits()
    hide_gpu()
    assert on_gpu == pytest.approx(bits(), abs=1e-4)


@pytest.mark.parametrize("recipe", ["default", "ptb/lstm"])
def test_a_run_moves_between_devices(farm, tmp_path, recipe, hide_gpu, monkeypatch):
    def train_until(step, device):
        def interrupt(trainer, _):
            assert trainer.model.device.type == device
            if trainer.steps == step:
                raise KeyboardInterrupt

        settings = [*farm.tiny, "training.epochs=1", "training.checkpoint_steps=7"]
        options = {"recipes": [recipe], "overrides": settings, "resume": True}
        with pytest.raises(KeyboardInterrupt):
            lmtrain.train(farm.path, tmp_path / "run", observe=interrupt, **options)

    train_until(10, "cuda")
    hide_gpu()
    train_until(20, "cpu")
    monkeypatch.undo()
    train_until(30, "cuda")
