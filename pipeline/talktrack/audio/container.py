"""Compressed audio, and the sound of a video, decoded by FFmpeg's libraries through PyAV."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import NamedTuple, cast

import av
import numpy as np

from talktrack.audio.byte_stream import ByteStream
from talktrack.audio.channel_order import channel_order
from talktrack.audio.sound import Sound
from talktrack.errors import InputError, reading
from talktrack.types import Floats

_NO_OTHER_FILES = {"protocol_whitelist": "none"}
"""Or a playlist could make FFmpeg open other files, and reach the network."""
_LONGEST_JITTER_S = 0.1
"""Audio that comes later than this by its time stamp follows a gap."""
_LONGEST_GAP_S, _LONGEST_OVERLAP_S = 3600.0, 0.5
"""A time stamp that jumps further forward or back belongs to a clock that was set anew."""
_WARM_UP_S = 1.0
"""A seek decodes from this much earlier, since each packet depends on those before it."""
_STATING_LENGTH = {"mov", "matroska"}
"""The formats whose stated length is no estimate, so that a shorter input is cut off."""
_STATING_LENGTH_IN_FILES = {"aiff", "au", "nistsphere", "wav", "wv"}
"""In a pipe, their writers state a placeholder."""
_CUT_TOLERANCE_S = 1.0
_TRAILER_BYTES, _TRAILER_SHARE = 2**17, 0.02
"""An index or tags after the last packet take at most this much, plus this share of the input."""
_CUTTING_LFE = ("aac", "ac3", "eac3")
"""These, and opusenc, keep only the bass of the channel for low-frequency effects."""
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
"""These stand between joined MP3 files, and are no damage."""
_UNKNOWN = (
    "is not audio that can be read, or ends inside its header or before its index. "
    "For headerless PCM, give its --format and --rate"
)
_UNPIPED = ". MP4, M4A and MOV must be given as files"


class _Packet(NamedTuple):
    """A packet of coded audio, on the clock of the whole input."""

    coded: "av.Packet[av.AudioStream]"
    shift_s: float
    """What is added to its own time stamps."""
    end_s: float
    order: Sequence[int] | None
    """The decoded channel that holds each channel as it was recorded; None if that is unknown."""


class _Part:
    """Some of a file's bytes, as a file with a position of its own."""

    def __init__(self, stream: ByteStream, span: range) -> None:
        self._stream, self._span, self._position = stream, span, 0

    def read(self, size: int) -> bytes:
        self._stream.seek(self._span.start + self._position)
        data = self._stream.read(min(size, len(self._span) - self._position))
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        size = len(self._span)
        self._position = min(max(offset + (0, self._position, size)[whence], 0), size)
        return self._position

    def tell(self) -> int:
        return self._position


class _Pipe:
    """A pipe's bytes as they come."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream, self.bytes_read = stream, 0

    def read(self, size: int) -> bytes:
        data = self._stream.read(min(size, io.DEFAULT_BUFFER_SIZE))
        self.bytes_read += len(data)
        return data


class Container(Sound):
    """Audio in any format that FFmpeg knows, read to its true end whatever its header states."""

    def __init__(self, stream: ByteStream, parts: Sequence[range]) -> None:
        """`parts` are the files that `cat` has joined in this one. A pipe has none."""
        super().__init__(stream)
        self._parts, self._stated_s, self.channels = parts, 0.0, 0
        self._open_packets = self._packets()
        first = next(self._open_packets, None)
        if first is None or first.coded.stream is None:
            raise self._unknown()
        decoder = first.coded.stream.codec_context
        self.sample_rate, self.channels = decoder.sample_rate, decoder.channels
        if not (self.sample_rate and self.channels):
            raise self._unknown()
        self._codec, self._has_known_order = decoder.name, first.order is not None
        self._channel_names = [channel.name for channel in decoder.layout.channels]
        is_from_opusenc = first.coded.stream.metadata.get("ENCODER", "").startswith("opusenc")
        self._cuts_lfe = self._codec in _CUTTING_LFE or is_from_opusenc
        self._blocks = self._decode(chain([first], self._open_packets), 0)
        self._held = np.zeros((0, self.channels), np.float32)

    @cached_property
    def length(self) -> int:
        """By the packets' time stamps, so to within a packet of what is decoded."""
        if self.is_stream:
            return 0
        return round(self.sample_rate * max(packet.end_s for packet in self._packets()))

    def check_channels(self) -> None:
        if self._cuts_lfe and "LFE" in self._channel_names:
            fault = "has lost all but the bass of channel %d, which %s took for a subwoofer's"
            self._warn(fault, self._channel_names.index("LFE"), self._codec.upper())
        if not self._has_known_order:
            raise InputError(
                f"{self.name} does not tell the order of its {self.channels} channels, which "
                f"encoders of {self._codec.upper()} store in different ways: give WAV or FLAC. "
                "Convert it with what wrote it: sox, libsndfile, or oggenc's oggdec"
            )

    def close(self) -> None:
        self._open_packets.close()
        super().close()

    def _read(self, samples: int) -> Floats:
        blocks, count = [self._held], len(self._held)
        while count < samples and (block := next(self._blocks, None)) is not None:
            blocks.append(block)
            count += len(block)
        joined = np.concatenate(blocks)
        self._held = joined[samples:]
        return joined[:samples]

    def _seek(self, sample: int) -> None:
        """By reading packets from the start, which is quick, and exact in a file with no index."""
        self._open_packets.close()
        self._open_packets, self._held = self._packets(), self._held[:0]
        self._blocks = self._decode(self._open_packets, sample)

    def _packets(self) -> Generator[_Packet, None, None]:
        end_s = 0.0
        for span in self._parts or [range(0)]:
            file = _Part(self._stream, span) if span else _Pipe(self._stream)
            with (
                self._explaining(),
                av.open(file, "r", container_options=_NO_OTHER_FILES) as container,
            ):
                stream = self._audio_stream(container)
                order, shift_s = channel_order(stream), end_s - (container.start_time or 0) / 1e6
                self._stated_s = end_s + _stated_length_s(container, stream, self.is_stream)
                tick_s, packets_end = float(stream.time_base or 0), 0
                for packet in container.demux():
                    packets_end = max(packets_end, (packet.pos or 0) + packet.size)
                    if packet.stream is not stream:
                        continue
                    if packet.size:
                        start_s = end_s if packet.pts is None else packet.pts * tick_s + shift_s
                        if not -_LONGEST_OVERLAP_S < start_s - end_s < _LONGEST_GAP_S:
                            shift_s, start_s = shift_s + end_s - start_s, end_s
                        end_s = start_s + (packet.duration or 0) * tick_s
                    yield _Packet(cast("av.Packet[av.AudioStream]", packet), shift_s, end_s, order)
                if self.is_stream or not container.format.name.startswith("mov"):  # a large index
                    self._require_end(file, len(span), packets_end)

    def _require_end(self, file: _Part | _Pipe, size: int, packets_end: int) -> None:
        """FFmpeg passes over another file that follows the audio."""
        most_bytes = _TRAILER_BYTES + round(_TRAILER_SHARE * packets_end)
        if isinstance(file, _Pipe):
            size = file.bytes_read + len(self._stream.read(most_bytes + 1))
        if packets_end and size - packets_end > most_bytes:
            raise InputError(f"{self.name} goes on after its audio ends: give joined files singly")

    def _audio_stream(self, container: av.container.InputContainer) -> av.AudioStream:
        streams = [stream for stream in container.streams.audio if stream.codec_context]
        if not streams:
            raise InputError(f"{self.name} has no audio that can be read")
        if len(streams) > 1:
            raise InputError(
                f"{self.name} has {len(streams)} audio tracks: take one with  ffmpeg -i IN -map "
                f"0:a:0 OUT.wav  or all as channels with  -filter_complex amerge={len(streams)}"
            )
        return streams[0]

    def _decode(self, packets: Iterator[_Packet], first: int) -> Iterator[Floats]:
        """Blocks from the sample `first` on. Gaps become silence, so that times stay true."""
        rate, converter, position, warm_s = self.sample_rate, _Converter(self), 0, 0.0
        if first > 2 * _WARM_UP_S * rate:
            position, warm_s = -1, first / rate - _WARM_UP_S
        for packet in packets:
            if warm_s and packet.end_s < warm_s:
                continue
            for frame in self._frames(packet, position >= first):
                due = (
                    position if frame.time is None else round((frame.time + packet.shift_s) * rate)
                )
                position = min(due, first) if position < 0 else position
                gap = due - position if (due - position) / rate > _LONGEST_JITTER_S else 0
                gap = min(gap, round(_LONGEST_GAP_S * rate))
                if gap and position > first:
                    self._warn(
                        "has gaps, the first at %.1f s: they count as silence", position / rate
                    )
                for block in chain(self._silence(gap), converter.convert(frame, packet.order)):
                    yield block[max(first - position, 0) :]
                    position += len(block)
        yield from converter.flush()
        if not position:
            raise self._unknown()
        if 0 <= position < (self._stated_s - _CUT_TOLERANCE_S) * rate:
            self._warn_of_length(round(self._stated_s * rate), position)

    def _frames(self, packet: _Packet, is_warm: bool) -> list[av.AudioFrame]:
        try:
            return packet.coded.decode()
        except av.FFmpegError:
            if is_warm and not bytes(packet.coded).startswith(_TAGS):
                fault = "is damaged at %.1f s: that part is left out, and later times may be early"
                self._warn(fault, packet.end_s)
            return []

    def _silence(self, samples: int) -> Iterator[Floats]:
        for start in range(0, samples, self.sample_rate):
            yield np.zeros((min(samples - start, self.sample_rate), self.channels), np.float32)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        with reading(self.name):
            try:
                yield
            except av.FFmpegError as error:
                if not self.channels:
                    raise self._unknown() from error
                raise InputError(
                    f"{self.name} cannot be read to its end: {error.strerror}"
                ) from error

    def _unknown(self) -> InputError:
        return InputError(f"{self.name} {_UNKNOWN}{_UNPIPED * self.is_stream}")


class _Converter:
    """Turns decoded frames into floats at a sound's rate. In joined files their kind can change."""

    def __init__(self, sound: Sound) -> None:
        self._name, self._rate, self._channels = sound.name, sound.sample_rate, sound.channels
        self._kind: object = None
        self._resampler, self._order = av.AudioResampler(), list[int]()

    def convert(self, frame: av.AudioFrame, order: Sequence[int] | None) -> Iterator[Floats]:
        kind = frame.format.name, frame.layout.name, frame.sample_rate, order
        if kind != self._kind:
            yield from self.flush()
            count = frame.layout.nb_channels
            if count != self._channels and max(count, self._channels) > 2:
                raise InputError(
                    f"{self._name} changes from {self._channels} channels to {count}: "
                    "give its parts singly"
                )
            self._kind, self._order = kind, list(order or [])
            self._resampler = av.AudioResampler("flt", frame.layout, self._rate)
        yield from map(self._samples, self._resampler.resample(frame))

    def flush(self) -> Iterator[Floats]:
        if self._kind:
            yield from map(self._samples, self._resampler.resample(None))

    def _samples(self, frame: av.AudioFrame) -> Floats:
        samples: Floats = np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1)
        if samples.shape[1] != self._channels:  # mono after stereo, or the reverse
            samples = samples.mean(axis=1, keepdims=True).repeat(self._channels, axis=1)
        return samples[:, self._order] if self._order else samples


def _stated_length_s(
    container: av.container.InputContainer, stream: av.AudioStream, is_pipe: bool
) -> float:
    """0 where it is not known. A video may last longer than its sound."""
    kind = container.format.name.split(",")[0]
    stated_bytes = (container.duration or 0) / 1e6 * (stream.codec_context.bit_rate or 0) / 8
    # An MP3's length is estimated from its size, unless a header counts its frames.
    is_cut_mp3 = kind == "mp3" and not is_pipe and (container.size or 0) < 0.99 * stated_bytes
    exact = _STATING_LENGTH if is_pipe else _STATING_LENGTH | _STATING_LENGTH_IN_FILES
    if not (kind in exact or is_cut_mp3):
        return 0.0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / 1e6 if len(container.streams) == 1 else 0.0
