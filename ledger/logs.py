"""Structured logs on standard error. structlog is slow to import, so it loads at the first line."""

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

_LEVELS = ("debug", "info", "warning", "error")


def configure(*, level: str = "warning", json: bool = False) -> None:
    """Set the defaults, which `LAB_LOG` (a level) and `LAB_LOG_FORMAT` (json or text) override."""
    import structlog

    wanted = os.environ.get("LAB_LOG", "").lower()
    as_json = os.environ.get("LAB_LOG_FORMAT", "json" if json else "text") == "json"
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer()
            if as_json
            else structlog.dev.ConsoleRenderer(colors=False, repr_native_str=True),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(wanted if wanted in _LEVELS else level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )


def log() -> "FilteringBoundLogger":
    import structlog

    if not structlog.is_configured():
        configure()
    logger: FilteringBoundLogger = structlog.get_logger()
    return logger
