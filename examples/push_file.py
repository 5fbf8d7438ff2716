"""Send a recording to a running server, and print when and where each track starts and ends.

python examples/push_file.py RECORDING [LINK]
"""

import asyncio
import sys

import soundfile

from talktrack import InputError
from talktrack.audio.pcm import SampleFormat
from talktrack_server.client import push
from talktrack_server.protocol import Start, TrackEvent


async def main(recording: str, link: str = "http://localhost:8000") -> None:
    with soundfile.SoundFile(recording) as file:
        start = Start(
            format=SampleFormat.F32LE, sample_rate_hz=file.samplerate, channels=file.channels
        )
        audio = (block.tobytes() for block in file.blocks(file.samplerate, dtype="float32"))
        async for message in push(link, start, audio):
            if isinstance(message, TrackEvent):
                track = message.track
                print(f"{message.time_s:.3f} s: {message.type} {track.track_id} at", end=" ")
                print(f"{track.azimuth_deg:z.0f}")


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        pass
    except InputError as error:
        sys.exit(str(error))
