"""The processes that `torchrun` starts. Without it there is one, and nothing is exchanged."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor, nn

from lmtrain.errors import LmtrainError

T = TypeVar("T")


@contextmanager
def process_group() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    if not dist.is_available():
        raise LmtrainError("this build of torch cannot run several processes. Leave out torchrun.")
    if torch.cuda.is_available():
        processes, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", "1")), torch.cuda.device_count()
        if processes > gpus:
            raise LmtrainError(
                f"{processes} processes need a GPU each, and this machine has {gpus}. Give "
                f"--nproc-per-node {gpus}, or set CUDA_VISIBLE_DEVICES= to train on the CPU."
            )
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # The others wait while the first process tokenizes, which takes long on a large corpus.
    dist.init_process_group(_backend(), timeout=timedelta(hours=2))
    try:
        yield
    finally:
        dist.destroy_process_group()


def _backend() -> str:
    """A torch with CUDA may lack NCCL, as it does on Windows. Gloo serves GPUs too."""
    return "nccl" if torch.cuda.is_available() and dist.is_nccl_available() else "gloo"


def size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


def wrap(module: nn.Module) -> nn.Module:
    return nn.parallel.DistributedDataParallel(module) if size() > 1 else module


def gather(value: T) -> list[T]:
    """Every process's `value`, by rank."""
    values = [value] * size()
    if size() > 1:
        dist.all_gather_object(values, value)
    return values


def mean(value: Tensor) -> Tensor:
    """The mean over the processes of a dense tensor, or of one that is sparse in its rows.

    Sparse ones are gathered as plain tensors, because NCCL cannot reduce them.
    """
    if size() == 1:
        return value
    if not value.is_sparse:
        dist.all_reduce(value)
        return value.div_(size())
    value = value.coalesce()
    counts = cast(
        list[int], torch.cat(_all(value.indices().new_tensor([len(value.values())]))).tolist()
    )

    def joined(part: Tensor) -> Tensor:
        padded = part.new_zeros(max(counts), *part.shape[1:])
        padded[: len(part)] = part
        return torch.cat([each[:count] for each, count in zip(_all(padded), counts, strict=True)])

    words, rows = joined(value.indices()[0]), joined(value.values()) / size()
    return torch.sparse_coo_tensor(words[None], rows, value.shape, check_invariants=False)


def _all(value: Tensor) -> list[Tensor]:
    values = [torch.empty_like(value) for _ in range(size())]
    dist.all_gather(values, value)
    return values
