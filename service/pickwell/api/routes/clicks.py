"""The links in `click_url`."""

from fastapi import APIRouter
from fastapi.responses import RedirectResponse

from pickwell.api.request import CurrentRequest

router = APIRouter(tags=["Decisions"])

# Browsers send these only when they fetch a link that nobody has clicked yet.
_PREFETCH_HEADERS = frozenset({b"sec-purpose", b"purpose", b"x-purpose", b"x-moz"})


@router.get("/click/{token}", status_code=302, response_class=RedirectResponse)
@router.head("/click/{token}", include_in_schema=False)
async def click(token: str, request: CurrentRequest) -> RedirectResponse:
    """Count a click and redirect to the arm's `url`. HEAD and prefetches only redirect."""
    is_click = request.scope["method"] == "GET" and _PREFETCH_HEADERS.isdisjoint(request.headers)
    url = await request.services.decisions.clicks.follow(token, count=is_click)
    return RedirectResponse(url, 302, {"cache-control": "no-store", "x-robots-tag": "noindex"})
