"""/v1/tracks: a client watches the server's own source."""

import asyncio
import logging

from starlette.datastructures import QueryParams

from talktrack.errors import InputError
from talktrack_server import limits, protocol
from talktrack_server.delivery.link import Hangup, Link
from talktrack_server.delivery.outbox import Outbox
from talktrack_server.encoding.encoder import speakers_message
from talktrack_server.service import Service

_log = logging.getLogger("talktrack")


async def watch(link: Link, parameters: QueryParams, service: Service) -> None:
    if len(service.broadcaster.clients) >= limits.CLIENTS:
        raise Hangup(protocol.Close.FULL, f"the server has its {limits.CLIENTS} clients")
    query = _parse(parameters)
    outbox = Outbox(query.max_lag_s)
    # With no wait between these two, the client gets all that follows from the hello's state.
    for message in service.encoder.greet(query.turns_since_s):
        outbox.put_event(message.model_dump_json())
    service.broadcaster.subscribe(outbox, query)
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_send(link, outbox))
            tasks.create_task(_take_requests(link, outbox, service))
    finally:
        service.broadcaster.remove(outbox)


def _parse(query: QueryParams) -> protocol.Query:
    values: dict[str, object] = {key: value for key, value in query.items() if key != "token"}
    values["details"] = [name for name in ",".join(query.getlist("details")).split(",") if name]
    return protocol.Query.parse(values, "the URL")


async def _send(link: Link, outbox: Outbox) -> None:
    while True:
        await link.caught_up()
        link.send_counted(await outbox.take())


async def _take_requests(link: Link, outbox: Outbox, service: Service) -> None:
    while True:
        if answer := _answer(await link.receive(), outbox, service):
            outbox.put_event(answer.model_dump_json())
        # A request can become an event for everyone, so a flood of them must not reach others.
        await asyncio.sleep(1 / limits.REQUESTS_PER_S)


def _answer(
    message: str | bytes, outbox: Outbox, service: Service
) -> protocol.Ack | protocol.Error | None:
    """Obey a request. Only a refusal has an answer, unless the request has an id."""
    request_id = None
    try:
        if isinstance(message, bytes):
            raise InputError("/v1/tracks takes JSON text: send audio to /v1/push")
        request = protocol.parse_request(message)
        request_id = request.request_id if isinstance(request, protocol.Name) else None
        _obey(request, outbox, service)
    except InputError as error:
        return protocol.Error(detail=str(error), request_id=request_id)
    return None if request_id is None else protocol.Ack(request_id=request_id)


def _obey(request: protocol.ClientMessage, outbox: Outbox, service: Service) -> None:
    encoder, broadcaster, replay = service.encoder, service.broadcaster, service.replay
    match request:
        case protocol.Subscribe():
            broadcaster.subscribe(outbox, request)
            outbox.max_lag_s = request.max_lag_s
        case protocol.Name() if meeting := service.session.meeting:
            meeting.name(request.speaker_id, request.name)
            broadcaster.announce(speakers_message(encoder.time_s, meeting.speakers()))
        case protocol.Name():
            raise InputError("there is nobody to name: this server has speakers turned off")
        case protocol.Tune():
            broadcaster.announce(encoder.tune(request))
            if request.rotate_deg is not None:
                broadcaster.send_snapshot(broadcaster.clients)
                _log.info("0° has moved: --rotate %g keeps it.", encoder.rotate_deg)
        case protocol.Transport(type="pause") if replay:
            replay.pause()
        case protocol.Transport() if replay:
            replay.play()
        case protocol.Seek() if replay:
            replay.seek(request.position_s)
        case protocol.Transport() | protocol.Seek():
            raise InputError(f"{request.type} works only in the replay of a recording")
        case _:
            raise InputError(f"{request.type} belongs on /v1/push")
