"""Choose the reader for an input by its first bytes."""

from contextlib import ExitStack, closing
from pathlib import Path

from talktrack.audio import signatures
from talktrack.audio.byte_stream import ByteStream
from talktrack.audio.folders import STDIN
from talktrack.audio.pcm import RAW_ENDINGS, RawFormat
from talktrack.audio.riff import read_header
from talktrack.audio.sndfile import SndFile
from talktrack.audio.sound import Sound
from talktrack.audio.uncompressed import RawSound, WavFile, WavStream
from talktrack.errors import InputError, reading


def open_sound(path: Path, raw: RawFormat | None = None) -> Sound:
    """An audio or video file, a named pipe, or `-` for stdin. `raw` describes headerless PCM."""
    with reading("stdin" if path == STDIN else path), ExitStack() as stack:
        stream = stack.enter_context(closing(ByteStream(path)))
        sound = stack.enter_context(closing(_reader(stream, path, raw)))
        sound.check_limits()
        stack.pop_all()
    return sound


def _reader(stream: ByteStream, path: Path, raw: RawFormat | None) -> Sound:
    if raw and not raw.is_implied:
        return RawSound(stream, raw)
    start = stream.peek(signatures.START_BYTES)
    if not start:
        raise InputError(f"{stream.name} is not audio: it is empty")
    if not signatures.has_header(start):
        is_named_raw = path.suffix.lower() in RAW_ENDINGS
        if raw and (is_named_raw or stream.is_pipe or path == STDIN):
            return RawSound(stream, raw)
        if is_named_raw:
            raise InputError(
                f"{stream.name} is not audio with a header: give its --format and --rate"
            )
    if header := read_header(stream):
        return (WavStream if stream.is_pipe else WavFile)(stream, header)
    is_rifx = signatures.RIFX.match(start)
    if stream.is_pipe and (is_rifx or signatures.CAF.match(start)):  # CAF's header comes twice
        raise InputError(f"{stream.name} is CAF or RIFX, which a pipe cannot take: send WAV")
    parts = [] if stream.is_pipe else signatures.joined_parts(stream)
    if is_rifx and len(parts) > 1:
        raise InputError(f"{stream.name} is several files, one after the other: give them singly")
    if len(parts) == 1 and (is_rifx or signatures.FLAC.match(start)):
        return SndFile(stream)

    from talktrack.audio.container import Container  # FFmpeg's libraries take time and memory

    return Container(stream, parts)
