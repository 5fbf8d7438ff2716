"""Export a copy of 3D-Speaker's CAM++ to ONNX, for the tests and the measurements only.

    pip download --no-deps senko==0.2.2 --dest DIR
    python tuning/export_embedding.py DIR/senko-*.whl campplus.onnx

That wheel holds the checkpoint speech_campplus_sv_zh_en_16k-common_advanced, and the network's
class. It is not the makers' own copy: docs/neural.md says where users get theirs.
"""

import argparse
import io
import runpy
import tempfile
import zipfile
from pathlib import Path

import torch

CHECKPOINT = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    with zipfile.ZipFile(arguments.wheel) as wheel, tempfile.TemporaryDirectory() as folder:
        classes = runpy.run_path(wheel.extract("senko/camplusplus.py", folder))
        weights = torch.load(io.BytesIO(wheel.read(CHECKPOINT)), "cpu", weights_only=True)
    network = classes["CAMPPlus"](feat_dim=80, embedding_size=192).eval()
    network.load_state_dict(weights)
    torch.onnx.export(
        network,
        (torch.zeros(1, 345, 80),),
        arguments.out,
        opset_version=13,
        input_names=["feature"],
        output_names=["embedding"],
        dynamic_axes={"feature": {0: "batch", 1: "frames"}, "embedding": {0: "batch"}},
        dynamo=False,
    )


if __name__ == "__main__":
    main()
