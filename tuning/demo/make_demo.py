"""Make the bundled scene: synthesize its lines with Piper, and render them with `simulate`.

pip install piper-tts huggingface_hub
python tuning/demo/make_demo.py
"""

import shutil
import subprocess
import tempfile
import wave
from pathlib import Path

from huggingface_hub import hf_hub_download
from piper import PiperVoice

HERE = Path(__file__).parent
LINES = {
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium": {
        "a1": "Eight microphones are listening. I will stay at the table while the others walk.",
        "a2": "Even when we all speak at once, each of us keeps a track.",
    },
    "en/en_US/john/medium/en_US-john-medium": {
        "b1": "I am walking from the window over to the door, and I keep on talking the whole way "
        "there, so that you can follow me around the room.",
        "b2": "And a knock on the door is nobody at all.",
    },
    "en/en_GB/cori/high/en_GB-cori-high": {
        "c1": "I am coming the other way, so our paths are going to cross, right about now, and "
        "then we part again on the far side.",
    },
}

with tempfile.TemporaryDirectory() as folder:
    for name, lines in LINES.items():
        model, settings = (
            hf_hub_download("rhasspy/piper-voices", name + end) for end in (".onnx", ".onnx.json")
        )
        voice = PiperVoice.load(model, settings)
        for line, text in lines.items():
            with wave.open(f"{folder}/{line}.wav", "wb") as file:
                voice.synthesize_wav(text, file)
    scene = shutil.copy(HERE / "meeting.toml", folder)
    out = HERE.parents[1] / "pipeline/talktrack/demo"
    subprocess.run(["talktrack", "simulate", scene, "--out", out, "--overwrite"], check=True)
