"""Request bodies: JSON whatever the content type says, since beacons and curl say otherwise."""

from codecs import BOM_UTF8

from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from pickwell.api.request import Headers
from pickwell.domain import limits
from pickwell.domain.errors import Code, PickwellError
from pickwell.domain.validation import malformed


async def read_body(headers: Headers, receive: Receive) -> bytes:
    body: bytes = b""
    size = int(headers.get(b"content-length", 0))
    while size <= limits.MAX_BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += bytes(message.get("body", b""))
        size = len(body)
        if size <= limits.MAX_BODY_BYTES and not message.get("more_body"):
            return body.removeprefix(BOM_UTF8)
    raise PickwellError(Code.BODY_TOO_LARGE, f"A body is at most {limits.MAX_BODY_BYTES} bytes.")


def replaying(body: bytes, scope: Scope, receive: Receive) -> Receive:
    """Hand a body on to FastAPI, whose own parser accepts more than the hot routes' does."""
    if body:
        try:
            from_json(body)
        except ValueError as error:
            raise malformed(error) from None
    others = [header for header in scope["headers"] if header[0] != b"content-type"]
    scope["headers"] = [*others, (b"content-type", b"application/json")]
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
