"""The order in which encoders of Vorbis, Opus and ALAC store the channels that they were given.

These formats put surround channels in another order than WAV does, and FFmpeg's decoders put them
back. That is right only if the encoder moved them, and not every encoder does.
"""

from collections.abc import Sequence

import av

_VORBIS_ORDER = {
    3: (0, 2, 1),
    5: (0, 2, 1, 3, 4),
    6: (0, 2, 1, 4, 5, 3),
    7: (0, 2, 1, 5, 6, 4, 3),
    8: (0, 2, 1, 6, 7, 4, 5, 3),
}
"""For each channel as stored, its place in WAV's order (Vorbis I specification, 4.3.9)."""


def channel_order(stream: av.AudioStream) -> Sequence[int] | None:
    """The decoded channel that holds each recorded one: empty for no change, None if unknown."""
    decoder = stream.codec_context
    tags = {name.lower(): text.lower() for name, text in stream.metadata.items()}
    encoder = tags.get("encoder", "")
    container = stream.container
    if decoder.name == "alac" and container.format.name == "caf" and decoder.channels > 2:
        # libsndfile moves no channel and Apple's encoder does. Only FFmpeg names itself.
        return () if "encoder" in container.metadata else None
    if decoder.name == "opus":
        is_surround = decoder.channels in _VORBIS_ORDER and "channels" not in decoder.layout.name
        if is_surround and not encoder.startswith(("lav", "opusenc")):  # libsndfile, or another
            return None
        # FFmpeg's encoder mixes up 5 and 7 channels, unless it is given -mapping_family 255.
        is_mixed_up = encoder.startswith("lavc") and decoder.layout.name in ("5.0", "6.1")
        return None if is_mixed_up else ()
    if decoder.name != "vorbis" or decoder.channels not in _VORBIS_ORDER:
        return ()
    if encoder == "libsndfile":
        return _VORBIS_ORDER[decoder.channels]
    # sox moves no channel and oggenc does. Neither names itself, and both copy their input's tags,
    # but sox leaves no file without a tag.
    is_from_ffmpeg = encoder.startswith("lavc") and "vorbis" in encoder
    return () if is_from_ffmpeg or not tags or container.format.name != "ogg" else None
