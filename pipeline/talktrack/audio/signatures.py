"""The bytes with which audio files begin. They also show where `cat` has joined two files."""

import re

from talktrack.audio.byte_stream import ByteStream

START_BYTES = 32
"""Enough to hold any signature."""
RIFF = re.compile(rb"(RIFF|RF64|BW64)....WAVE|riff.{20}wave", re.DOTALL)
RIFX = re.compile(rb"RIFX....WAVE", re.DOTALL)
FLAC = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_OGG = re.compile(rb"OggS\0\x02\0{8}")
_MATROSKA = re.compile(rb"\x1aE\xdf\xa3.{1,8}B\x86\x81", re.DOTALL)
_AIFF = re.compile(rb"FORM....AIF[FC]", re.DOTALL)
CAF = re.compile(rb"caff\0\x01\0\0desc")
# A pattern that begins with letters is found much faster than one that begins with zeros.
_MP4 = re.compile(rb"ftyp(?<=\0\0\0.ftyp)", re.DOTALL)
_AU = re.compile(rb"\.snd\0\0.{6}\0\0\0", re.DOTALL)
_SPHERE = re.compile(rb"NIST_1A\n")
_ASF = re.compile(rb"0&\xb2u\x8ef\xcf\x11")
_CONTAINERS = (RIFF, RIFX, FLAC, _OGG, _MATROSKA, _AIFF, CAF, _MP4, _AU, _SPHERE, _ASF)
_OTHERS = re.compile(rb"^(ID3[\2-\4]\0|\.SoX|nut/multimedia|wvpk|RIFF....AVI )", re.DOTALL)
"""These are not parted: MP3's tag, and sox's own format, NUT, WavPack and AVI."""
_SHORTEST_FILE_BYTES = 512
"""An Ogg file with several streams has a signature for each, closer together than this."""
_SCAN_BYTES = 2**18


def has_header(start: bytes) -> bool:
    """Whether an input that begins so is a known kind of audio file, and so no raw PCM."""
    return any(signature.search(start) for signature in (_OTHERS, *_CONTAINERS))


def joined_parts(stream: ByteStream) -> list[range]:
    """The bytes of each of the files that lie one after the other in this one.

    Decoders stop at the end of the first without a word. MP3 needs no parting, and gets none.
    """
    stream.seek(0)
    start, starts = stream.read(START_BYTES), [0]
    for signature in _CONTAINERS:
        if first := signature.search(start):
            for offset in range(0, stream.size, _SCAN_BYTES):
                stream.seek(offset)
                for match in signature.finditer(stream.read(_SCAN_BYTES + START_BYTES)):
                    place = offset + match.start() - first.start()
                    if place >= starts[-1] + _SHORTEST_FILE_BYTES:
                        starts.append(place)
    return list(map(range, starts, [*starts[1:], stream.size]))
