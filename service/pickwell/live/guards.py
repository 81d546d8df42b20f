"""The duplicate guards that rewards leave behind: the twin of those in `lua/records.lua`."""

from collections.abc import Iterable

_GUARD_PULLS = 4096


def guard_name(arm: int, pull: int) -> str:
    return f"guard:{arm}:{(pull - 1) // _GUARD_PULLS}"


def with_pulls_marked(guard: bytes | None, pulls: Iterable[int]) -> bytes:
    bits = bytearray(guard or _GUARD_PULLS // 8)
    for pull in pulls:
        byte, bit = divmod(-pull % _GUARD_PULLS, 8)
        bits[byte] |= 0x80 >> bit
    return bytes(bits)
