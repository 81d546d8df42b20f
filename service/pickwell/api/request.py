"""One request as a route sees it, and how a route declares the right that it needs."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer
from starlette.types import Scope

from pickwell.access.rate_limit import network_of
from pickwell.access.roles import Caller, Right, Role, roles_with
from pickwell.api.services import Services
from pickwell.domain.errors import invalid
from pickwell.domain.requests import Retryable
from pickwell.domain.validation import validated

Headers = dict[bytes, bytes]
Body = TypeVar("Body", bound=Retryable)

_BEARER = Security(
    HTTPBearer(scheme_name="key", description="From `pickwell keys create`.", auto_error=False)
)
# A route's options. The empty requirement, added to the bearer's, makes the key optional.
KEY_OPTIONAL: dict[str, Any] = {"dependencies": [_BEARER], "openapi_extra": {"security": [{}]}}


@dataclass(slots=True)
class ApiRequest:
    services: Services
    scope: Scope
    headers: Headers
    caller: Caller

    @property
    def links(self) -> str:
        """The address that a token completes to a `click_url`."""
        if public_url := self.services.settings.public_url:
            return f"{public_url.rstrip('/')}/click/"
        return f"{self.scope['scheme']}://{self.headers.get(b'host', b'').decode('latin-1')}/click/"

    def charge(self, decisions: int) -> None:
        """Anyone can read a browser key from a page, so each address gets only so much of it."""
        if self.caller.role is Role.BROWSER:
            visitor = (self.caller.key_name, network_of(self.scope["client"][0]))
            self.services.browser_limit.charge(visitor, decisions)

    def refuse_query(self) -> None:
        """Whoever adds ?dry_run=true or ?counted=false must not see it ignored."""
        if query := self.scope["query_string"]:
            name = query.partition(b"=")[0].decode(errors="replace")
            raise invalid(f"This route takes no query, so {name!r} would be ignored.")

    def with_idempotency_header(self, body: Body) -> Body:
        if b"idempotency-key" not in self.headers:
            return body
        # The IETF draft writes the value in quotes, and most callers do not.
        given = self.headers[b"idempotency-key"].strip(b'" ').decode(errors="backslashreplace")
        key = validated(Retryable, {"idempotency_key": given}).idempotency_key
        if body.idempotency_key not in (None, key):
            raise invalid("idempotency_key and the Idempotency-Key header differ.")
        return body.model_copy(update={"idempotency_key": key})


async def _current(routed: Request) -> ApiRequest:
    request: ApiRequest = routed.scope["api_request"]
    return request


CurrentRequest = Annotated[ApiRequest, Depends(_current)]


def needing(right: Right) -> dict[str, Any]:
    """A route's options that enforce a right, and list its roles in the OpenAPI document."""

    async def check(request: CurrentRequest) -> None:
        request.caller.require(right)
        if right is Right.MANAGE:
            request.refuse_query()

    return {
        "dependencies": [_BEARER, Depends(check)],
        "openapi_extra": {"x-roles": roles_with(right)},
    }
