"""Faults of the set-up reach clients."""

import signal


def test_a_pushing_client_alone_hears_of_its_dead_microphone_and_its_recovery(serve, demo_pcm):
    server, audio = serve(), demo_pcm[: 8 * 16000].copy()
    audio[16000:64000, 5] = 0
    with server.client("/v1/push") as client:
        client.send("start", format="s16le", sample_rate_hz=16000, channels=8, rate_hz=1)
        for second in audio.reshape(8, -1):
            client.websocket.send(second.tobytes())
        client.send("end")
        client.until("status", state="ended")
    assert client.seen[0]["faults"] == []
    died, recovered = client.all("faults")
    assert [(f["kind"], f["channels"], f["left_out"]) for f in died["faults"]] == [
        ("dead", [5], True)
    ]
    assert 1 < died["time_s"] < 2.5
    assert 4 < recovered["time_s"] < 5.5
    assert recovered["faults"] == []
    assert "channel 5" not in server.finish(signal.SIGTERM)[1]
