"""/v1/tracks: a client watches the server's own source."""

import asyncio

from starlette.datastructures import QueryParams

from talktrack.errors import InputError
from talktrack_server import limits, protocol
from talktrack_server.delivery.link import Hangup, Link
from talktrack_server.delivery.outbox import Outbox
from talktrack_server.service import Service


async def watch(link: Link, query: QueryParams, service: Service) -> None:
    if len(service.audience.outboxes) >= limits.CLIENTS:
        raise Hangup(protocol.Close.FULL, f"the server has its {limits.CLIENTS} clients")
    with service.client(_parse(query)) as outbox:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_send(link, outbox))
            tasks.create_task(_listen(link, outbox, service))


def _parse(query: QueryParams) -> protocol.Query:
    values: dict[str, object] = {key: value for key, value in query.items() if key != "token"}
    values["details"] = [name for name in ",".join(query.getlist("details")).split(",") if name]
    return protocol.Query.parse(values, "the URL")


async def _send(link: Link, outbox: Outbox) -> None:
    while True:
        await link.caught_up()
        await link.send_counted(await outbox.take())


async def _listen(link: Link, outbox: Outbox, service: Service) -> None:
    while True:
        message = await link.receive()
        try:
            if isinstance(message, bytes):
                raise InputError("/v1/tracks takes JSON text: send audio to /v1/push")
            service.obey(protocol.parse_request(message), outbox)
        except InputError as error:
            outbox.put_event(protocol.Error(detail=str(error)).model_dump_json())
        # A request can become an event for everyone, so a flood of them must not reach others.
        await asyncio.sleep(1 / limits.REQUESTS_PER_S)
