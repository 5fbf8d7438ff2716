"""Speakers, turns, names and speech, from real servers."""

import asyncio
import base64
import re
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, aclosing
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from talktrack import Tracker, demo, load_array
from talktrack.errors import InputError
from talktrack_server import limits, protocol
from talktrack_server.client import listen, name_speaker, push

EXAMPLE = Path(__file__).parents[2] / "examples/who_spoke.py"
HOP_S = 0.016
START = protocol.Start(format="s16le", sample_rate_hz=16000, channels=8)


def corrected(messages, type):
    """The rows or the pieces of speech, with later corrections applied as the docs say."""
    items = []
    for message in messages:
        if message["type"] == type:
            items += [dict(item) for item in message.get("tracks", [message])]
        for item in items if message["type"] == "correction" else ():
            if (
                message["track_id"] in (None, item["track_id"])
                and item["time_s"] >= message["since_s"]
                and item["speaker_id"] == message["old_speaker_id"]
            ):
                item["speaker_id"] = message["speaker_id"]
    return items


def told_turns(client):
    turns = [turn for message in client.all("turns") for turn in message["turns"]]
    return list({(turn["track_id"], turn["start_s"]): turn for turn in turns}.values())


def pushed(link, audio, **keys):
    async def collect():
        return [m async for m in push(link, START.model_copy(update=keys), [audio.tobytes()])]

    return asyncio.run(collect())


def engines_speech(audio):
    tracker = Tracker(load_array(str(demo.ARRAY)))
    tracker.audio = True
    pieces = [piece for frame in tracker.process(audio) for piece in frame.speech]
    return pieces + tracker.speakers.flush()


def assert_same_speech(messages, pieces):
    assert [(m["track_id"], m["start_s"]) for m in messages] == [
        (piece.track_id, piece.start_s) for piece in pieces
    ]
    sent = np.frombuffer(b"".join(base64.b64decode(m["pcm"]) for m in messages), "<i2") / 32768
    assert np.allclose(sent, np.concatenate([piece.samples for piece in pieces]), atol=1 / 32768)
    assert sent.std() > 1e-3


@pytest.fixture(scope="module")
def meeting(start_server, demo_pcm):
    """The demo, played to its end, and then again from its middle and from its start."""
    queries = {
        "full": "max_lag_s=60",
        "sparse": "rate_hz=0.01",
        "everyone": "rate_hz=0.01&speech=all",
        "second": "rate_hz=0.01&speech=2",
    }
    options = "--paused", "--speed", 50, "--allow-audio", "--rotate", 100
    with start_server(demo.AUDIO, *options) as server:
        with ExitStack() as stack:
            clients = {
                name: stack.enter_context(server.client(f"/v1/tracks?{query}"))
                for name, query in queries.items()
            }
            for client in clients.values():
                client.until("hello", audio_allowed=True, speakers=[])
            for type, keys in (("play", {}), ("seek", {"position_s": 11}), ("play", {})):
                clients["full"].send(type, **keys)
                for client in clients.values():
                    client.until("status", state="ended")
        yield SimpleNamespace(server=server, **clients)


def test_every_change_of_a_label_is_announced_at_any_frame_rate(meeting):
    for type in ("correction", "turns", "speakers"):
        assert meeting.sparse.all(type) == meeting.full.all(type) != []
    assert len(meeting.sparse.all("frame")) == 1
    rows = corrected(meeting.full.seen, "frame")
    assert any(row["speaker_id"] is None for row in meeting.full.rows)
    firsts = {row["track_id"]: row for row in reversed(rows) if row["time_s"] < 21}
    assert all(row["speaker_id"] for row in firsts.values())


def test_people_stay_known_through_seeks(meeting):
    rows = [row for row in corrected(meeting.full.seen, "frame") if row["active"]]
    position_s = {frame["time_s"]: frame["position_s"] for frame in meeting.full.all("frame")}
    opening = [row for row in rows if 1 < position_s[row["time_s"]] < 4]
    assert len({row["track_id"] for row in opening}) > 1
    assert {row["speaker_id"] for row in opening} == {1}


def test_turns_and_talk_times_add_up_to_the_frames_and_a_late_client_gets_them(meeting):
    rows = [row for row in corrected(meeting.full.seen, "frame") if row["active"]]
    turns = told_turns(meeting.sparse)
    at = {(row["track_id"], row["time_s"]): row for row in rows}
    for turn in turns:
        assert not turn["ongoing"]
        assert turn["speaker_id"] == at[turn["track_id"], turn["start_s"]]["speaker_id"]
    assert turns[0]["azimuth_deg"] == at[1, turns[0]["end_s"]]["azimuth_deg"]

    with meeting.server.client("/v1/tracks?turns_since_s=30") as late:
        hello = late.next()
    recent = [turn for turn in turns if turn["end_s"] >= 30]
    assert hello["turns"] == sorted(recent, key=lambda turn: turn["start_s"]) != turns
    assert meeting.server.state()["turns"] == []
    frames = Counter(row["speaker_id"] for row in rows if row["speaker_id"])
    talk_s = {speaker["speaker_id"]: speaker["talk_s"] for speaker in hello["speakers"]}
    assert talk_s == pytest.approx({id_: n * HOP_S for id_, n in frames.items()}, abs=0.3)


def test_speech_is_the_engines_and_goes_only_to_those_who_ask(meeting, demo_pcm):
    first_play = takewhile(lambda message: message.get("state") != "ended", meeting.everyone.seen)
    assert_same_speech([m for m in first_play if m["type"] == "speech"], engines_speech(demo_pcm))
    assert meeting.full.all("speech") == meeting.sparse.all("speech") == []


def test_a_listener_to_one_speaker_gets_their_first_words_too(meeting):
    def theirs(client):
        pieces = corrected(client.seen, "speech")
        return sorted((p["start_s"], p["pcm"]) for p in pieces if p["speaker_id"] == 2)

    assert theirs(meeting.second) == theirs(meeting.everyone)
    assert {piece["speaker_id"] for piece in meeting.second.all("speech")} == {2}
    first = meeting.second.all("speech")[0]
    assert first | {"speaker_id": None} in meeting.everyone.all("speech")
    assert (
        first["start_s"]
        < next(t for t in told_turns(meeting.second) if t["speaker_id"] == 2)["start_s"]
    )


def test_a_pushing_client_has_speakers_and_speech_of_its_own(meeting, demo_pcm):
    audio = demo_pcm[5 * 16000 : 7 * 16000]  # it ends in the middle of a word
    with meeting.server.client("/v1/tracks?speech=all") as outsider:
        messages = pushed(meeting.server.link, audio, speech=1)
        outsider.send("subscribe")
        outsider.send("name", speaker_id=10**6, name="Nobody")
        assert "no speaker" in outsider.until("error")["detail"]
    assert {message["type"] for message in outsider.seen} <= {"hello", "load", "error"}
    assert messages[0].speakers == []
    speech = [message for message in messages if message.type == "speech"]
    pieces = engines_speech(audio)
    assert_same_speech([message.model_dump() for message in speech], pieces)
    assert np.allclose(speech[-1].samples, pieces[-1].samples, atol=1 / 32768)


def test_names_reach_everyone_and_the_example_logs_them(meeting):
    server = meeting.server
    with server.client() as other:
        asyncio.run(name_speaker(server.link, 1, " Host "))
        assert other.until("speakers")["speakers"][0]["name"] == "Host"
        other.send("name", speaker_id=1, name="x" * 41)
        assert "at most 40" in other.until("error")["detail"]
        other.send("name", speaker_id=999, name="Nobody", request_id=7)
        assert "no speaker 999" in other.until("error", request_id=7)["detail"]
    with pytest.raises(InputError, match="no speaker 999"):
        asyncio.run(name_speaker(server.link, 999, "Nobody"))

    turns = []
    for turn in sorted(told_turns(meeting.full), key=lambda turn: turn["start_s"]):
        own = [earlier for earlier in turns if earlier["speaker_id"] == turn["speaker_id"]]
        if own and turn["start_s"] - own[-1]["end_s"] < 0.3:
            own[-1] |= {"end_s": turn["end_s"], "azimuth_deg": turn["azimuth_deg"]}
        elif turn["speaker_id"]:
            turns.append(dict(turn))
    with subprocess.Popen([sys.executable, EXAMPLE, server.link], stdout=subprocess.PIPE) as log:
        lines = [log.stdout.readline().decode() for _ in turns]
        log.kill()
    for line, turn in zip(lines, turns, strict=True):
        _, who, from_deg, for_s = re.match(
            r"(.*) s: (.*) from (.*) degrees for (.*?) s", line
        ).groups()
        assert who == ("Host" if turn["speaker_id"] == 1 else f"speaker {turn['speaker_id']}")
        assert float(from_deg) == pytest.approx(turn["azimuth_deg"], abs=0.51)
        assert float(for_s) == pytest.approx(turn["end_s"] - turn["start_s"], abs=0.051)


def test_listeners_are_limited_and_give_their_places_back(meeting):
    with ExitStack() as stack:
        *listeners, extra = (
            stack.enter_context(meeting.server.client()) for _ in range(limits.LISTENERS + 1)
        )
        for client in listeners:
            client.send("subscribe", speech="all")
        extra.until("load", listeners=limits.LISTENERS)
        extra.send("subscribe", speech=1)
        assert "listening already" in extra.until("error")["detail"]
        listeners[0].send("subscribe")
        extra.until("load", listeners=limits.LISTENERS - 1)


def test_by_default_no_audio_is_sent_by_any_route(bare_server, demo_pcm):
    with bare_server.client() as client:
        assert client.next()["audio_allowed"] is False
        client.send("subscribe", speech="all")
        assert "--allow-audio" in client.until("error")["detail"]
    with bare_server.client("/v1/tracks?speech=1") as client:
        assert "--allow-audio" in client.next()["detail"]
        with pytest.raises(ConnectionClosed) as closed:
            client.next()
    assert closed.value.rcvd.code == 1008
    with pytest.raises(InputError, match="--allow-audio"):
        pushed(bare_server.link, demo_pcm[:16000], speech="all", array="uca:8:0.1")


def test_a_slow_listener_holds_up_nobody_and_is_told_what_it_missed(serve, caplog):
    prelude = "from talktrack_server import limits; limits.QUEUED_EVENTS = 100"
    server = serve(demo.AUDIO, "--paused", "--speed", 25, "--allow-audio", prelude=prelude)

    async def dawdle():
        async with asyncio.timeout(120), aclosing(listen(server.link, 1, speech="all")) as stream:
            seen = [await anext(stream)]
            with server.client() as reader:  # meanwhile this loop reads nothing
                reader.send("play")
                ended = reader.until("status", state="ended")
            while seen[-1].type != "gap":
                seen.append(await anext(stream))
        return seen, ended

    (*before, hello, gap), ended = asyncio.run(dawdle())
    assert "too slow" in caplog.text
    assert hello.type == "hello"
    assert 0 < gap.time_s == max(getattr(message, "time_s", 0) for message in before) < 5
    assert gap.time_s + gap.duration_s == pytest.approx(ended["time_s"])
