"""SRP-PHAT beside pyroomacoustics', frame by frame on the bundled scene: agreement and CPU.

python benchmarks/srp_peer.py [--step-deg 1]
"""

import argparse
import time

import numpy as np
import pyroomacoustics
import soundfile

from talktrack import Tracker, demo, load_array
from talktrack.evaluation.comparison import method_settings
from talktrack.output.rotation import wrap_deg
from talktrack.tracker import compile_kernels

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--step-deg", type=float, default=1.0, help="of the peer's grid in azimuth")
step_deg = parser.parse_args().step_deg

array, (audio, rate) = load_array(demo.ARRAY), soundfile.read(demo.AUDIO, dtype="float32")
settings = method_settings("thesis+none+vad+srp+localization.candidates=1")
compile_kernels(array, settings)
tracker, started_s = Tracker(array, rate, settings), time.process_time()
frames = tracker.process(audio)
own_s = (time.process_time() - started_s) / len(frames)

grid = {
    "azimuth": np.radians(np.arange(-180, 180, step_deg)),
    "colatitude": np.radians(np.arange(15, 91, 5)),
}
peer = pyroomacoustics.doa.SRP(array.positions_m.T, rate, 512, dim=3, **grid)
gaps_deg, started_s = [], time.process_time()
for frame in [frame for frame in frames if frame.tracks][::12]:
    samples = audio[: round(frame.time_s * rate)][-512:]
    peer.locate_sources(
        np.fft.rfft(samples.T * np.hanning(513)[:-1])[..., None], freq_bins=np.arange(7, 231)
    )
    gaps_deg.append(abs(wrap_deg(np.degrees(peer.azimuth_recon[0]) - frame.tracks[0].azimuth_deg)))
peer_s = (time.process_time() - started_s) / len(gaps_deg)

print(f"{len(gaps_deg)} frames: median gap {np.median(gaps_deg):.2f}°")
print(f"within a step of {step_deg:g}°: {100 * np.mean(np.array(gaps_deg) <= step_deg):.0f}%")
print(
    f"CPU a frame: {1e3 * own_s:.3f} ms against {1e3 * peer_s:.1f} ms, {peer_s / own_s:.0f} times"
)
