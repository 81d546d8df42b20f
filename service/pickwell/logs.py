"""Logs on standard error, with secrets taken out: JSON, or plain lines at a terminal."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

_HIDDEN = "***"
_PASSWORDS = re.compile(r"(://[^\s:/]*:)\S+(?=@)|(password=)[^\s&'\"]+", re.IGNORECASE)
_BEARER = re.compile(r"(bearer\s+)[^\s'\"]+", re.IGNORECASE)
# Keys and decision ids are long runs of base64url. Names made of words have no capital mid-run.
_TOKENS = re.compile(r"(?<![\w-])(?=[\w-]*[A-Z])(?=[\w-]*[a-z])[\w-]{32,}", re.ASCII)
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def without_passwords(text: str) -> str:
    return _PASSWORDS.sub(rf"\1\2{_HIDDEN}", text)


def without_secrets(text: str) -> str:
    return _TOKENS.sub(_HIDDEN, _BEARER.sub(rf"\1{_HIDDEN}", without_passwords(text)))


class JsonFormatter(logging.Formatter):
    """Whatever is passed as `extra` becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields: dict[str, object] = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        fields |= _extra_fields(record)
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return json.dumps({name: _loggable(value) for name, value in fields.items()})


class PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{record.levelname.lower()}: {record.getMessage()}"
        if fields := _extra_fields(record):
            line += f" ({', '.join(f'{name}: {value}' for name, value in fields.items())})"
        if record.exc_info:
            line += f"\n{self.formatException(record.exc_info)}"
        # A caller's text must not give orders to the terminal.
        return _CONTROLS.sub("?", without_secrets(line))


def at_terminal() -> bool:
    return sys.stderr.isatty()


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(PlainFormatter() if at_terminal() else JsonFormatter())
    # Libraries stay at warning: below it, some log statements and their parameters.
    threshold = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(level=max(threshold, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("pickwell").setLevel(threshold)
    logging.captureWarnings(True)


def _extra_fields(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}


def _loggable(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    return without_secrets(str(value))
