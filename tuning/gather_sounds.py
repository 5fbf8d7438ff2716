"""Gather music, noises and more voices from Debian's packages, for make_scenes.py.

    python tuning/gather_sounds.py OUT_DIR

It needs apt-get, dpkg-deb, ffmpeg, fluidsynth and fluid-soundfont-gm, and downloads 1.1 GB.
It writes OUT_DIR/SPLIT/KIND/NAME.flac. What one split has of a package, the other has none of.
NOTICE credits the packages.
"""

import argparse
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

RATE = 16000
LONGEST_S = {"music": 70, "noises": 20, "voices": 120, "laughter": 20}
SOUNDFONT = "/usr/share/sounds/sf2/FluidR3_GM.sf2"
INSTRUMENTS = 120
"""General MIDI's programs, less its sound effects."""
TUNE_S = 16
HUMAN = "die|hit-[0-9]|laugh|groan|wail|ugg|zombie|princ|Scream|Crou|School|Market|Univ|Resid|Party"
"""Effects with such names may hold a voice, so they are no noise."""


class Source(NamedTuple):
    split: str
    kind: str
    package: str
    pattern: str
    """Of the files' paths. Voices that have the same groups in it are one person's."""


SOURCES = (
    Source("train", "music", "wesnoth-1.16-music", r"music/(?!silence).*\.ogg"),
    Source("train", "music", "warzone2100-music", r"\.(opus|ogg)$"),
    Source("train", "music", "colobot-common-sounds", r"music/.*\.ogg"),
    Source("train", "music", "fillets-ng-data", r"music/.*\.ogg$"),
    Source("train", "music", "freedroidrpg-data", r"music/.*\.ogg"),
    Source("train", "music", "frozen-bubble-data", r"zik.*\.ogg"),
    Source("train", "music", "lincity-ng-data", r"music/.*\.ogg"),
    Source("train", "music", "fretsonfire-songs-sectoid", r"\.ogg"),
    Source("train", "music", "scratch", r"Music Loops/(?!Human).*\.mp3"),
    Source("train", "noises", "scratch", r"(Animal|Instr|Percu|Effects|Electr|Foot|Finger).*[3v]$"),
    Source("train", "noises", "wesnoth-1.16-data", r"sounds/.*\.(ogg|wav)"),
    Source("train", "noises", "colobot-common-sounds", r"colobot/sounds/.*\.wav"),
    Source("train", "noises", "lincity-ng-data", r"sounds/.*\.wav"),
    Source("train", "noises", "freedroidrpg-data", r"effects/(bullets/|item_sounds/)?\w+\.ogg"),
    Source("train", "noises", "bucklespring-data", r"/[01].-.\.wav"),
    Source("train", "laughter", "scratch", r"Laugh"),
    Source("train", "laughter", "wesnoth-1.16-data", r"laugh\.wav"),
    Source("train", "voices", "ktuberling-data", r"sounds/(\w+)/.*\.(?:ogg|wav|opus)"),
    Source("train", "voices", "fillets-ng-data-cs", r"-([mv])-.*\.ogg"),
    Source("train", "voices", "fillets-ng-data-nl", r"-([mv])-.*\.ogg"),
    *(
        Source("train", "voices", f"asterisk-core-sounds-{language}-g722", r"/vm-.*\.g722")
        for language in ("en", "fr", "it", "ru")
    ),
    Source("test", "music", "drascula-music", r"\.ogg"),
    Source("test", "music", "hyperrogue-music", r"music/.*\.ogg"),
    Source("test", "music", "extremetuxracer-data", r"music/.*\.ogg"),
    Source("test", "noises", "hyperrogue-music", r"sounds/(hit|pickup|splash|steam|cl|open).*ogg"),
    Source("test", "noises", "tuxpaint-stamps-default", r"(household|hobbies)/(?!.*_desc).*\.ogg"),
)


def read(path: Path, longest_s: float) -> np.ndarray:
    """The middle of a file, as one channel."""
    if path.suffix == ".g722":
        decode = ["ffmpeg", "-v", "error", "-f", "g722", "-i", path, "-f", "f32le", "-"]
        return np.frombuffer(subprocess.check_output(decode), np.float32)
    with soundfile.SoundFile(path) as file:
        length = round(longest_s * file.samplerate)
        file.seek(max(file.frames - length, 0) // 2)
        sound = file.read(length, "float32", always_2d=True).mean(axis=1)
        return soxr.resample(sound, file.samplerate, RATE)


def trimmed(sound: np.ndarray) -> np.ndarray:
    loud = np.flatnonzero(np.abs(sound) > 0.02 * np.abs(sound).max(initial=0))
    return (
        sound[max(loud[0] - 400, 0) : loud[-1] + 400] / np.abs(sound).max() if len(loud) else loud
    )


def write(path: Path, sound: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, 0.9 * sound, RATE)


def gather(source: Source, unpacked: Path, out: Path) -> None:
    groups, longest_s = defaultdict(list), LONGEST_S[source.kind]
    for index, path in enumerate(sorted(unpacked.rglob("*"))):
        found = re.search(source.pattern, str(path.relative_to(unpacked)))
        if (
            found
            and not path.is_symlink()
            and not (source.kind == "noises" and re.search(HUMAN, path.name))
        ):
            groups["".join(found.groups()) if source.kind == "voices" else index].append(path)
    for name, paths in groups.items():
        parts = []
        for index in np.random.default_rng(0).permutation(len(paths)):
            if sum(map(len, parts)) < longest_s * RATE:
                try:
                    parts.append(trimmed(read(paths[index], longest_s)))
                except soundfile.LibsndfileError as error:
                    print("left out:", error)
        if sum(map(len, parts)) > (15 if source.kind == "voices" else 0.02) * RATE:
            path = out / source.split / source.kind / f"{source.package}-{name}.flac"
            write(path, np.concatenate(parts))


def random_tune(program: int, rng: np.random.Generator) -> bytes:
    """The MIDI events of a melody, in steps of 50 ms. Some have chords, drums or a vibrato."""
    events, steps = defaultdict(list), 20 * TUNE_S
    events[0] += [(0xC0, program), (0xB0, 1, int(rng.choice([0, 0, 60, 127])))]
    centre, beat, step = rng.integers(42, 78), rng.integers(2, 9), 0
    voices, pitch = rng.choice([1, 1, 1, 2, 3]), centre
    while step < steps - 40:
        length = beat * rng.choice([1, 1, 1, 2, 2, 4])
        pitch += rng.integers(-4, 5) + (centre - pitch) // 4
        for note in pitch + np.array([0, -5, -12])[: voices * (rng.random() < 0.85)]:
            events[step].append((0x90, note, rng.integers(60, 120)))
            events[step + max(length - rng.integers(3), 1)].append((0x80, note, 0))
        step += length
    for step in range(0, (steps - 20) * (rng.random() < 0.25), beat):
        events[step].append((0x99, rng.integers(35, 60), rng.integers(50, 110)))
    tick = b"\x01\xff\x01\x00"  # an empty text, one step later
    return b"".join(b"".join(bytes([0, *e]) for e in events[s]) + tick for s in range(steps))


def synthesize(work: Path, out: Path) -> None:
    """A tune on every instrument: lone ones are more like a voice than any orchestra is."""
    rng = np.random.default_rng(0)
    track = b"".join(random_tune(program, rng) for program in range(INSTRUMENTS)) + b"\0\xff\x2f\0"
    header = b"MThd\0\0\0\6\0\0\0\1\0\x0aMTrk"  # one track, and ten steps in half a second
    (work / "tunes.mid").write_bytes(header + len(track).to_bytes(4, "big") + track)
    play = ["fluidsynth", "-niq", "-R0", "-C0", "-r22050", "-Ofloat", "-F", work / "tunes.wav"]
    subprocess.run([*play, SOUNDFONT, work / "tunes.mid"], check=True)
    tunes = read(work / "tunes.wav", 2 * INSTRUMENTS * TUNE_S)[: INSTRUMENTS * TUNE_S * RATE]
    for program, tune in enumerate(np.split(tunes, INSTRUMENTS)):
        write(out / f"train/music/midi-{program}.flac", trimmed(tune))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        packages = {source.package for source in SOURCES}
        subprocess.run(["apt-get", "-qq", "download", *packages], cwd=work, check=True)
        for package in packages:
            subprocess.run(
                ["dpkg-deb", "-x", *work.glob(f"{package}_*"), work / package], check=True
            )
        for source in SOURCES:
            gather(source, work / source.package, out)
        synthesize(work, out)


if __name__ == "__main__":
    main()
