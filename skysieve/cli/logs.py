"""The log."""

import logging
import re

_QUIET_S = 30.0


def start_logging(level: int) -> None:
    """Log to standard error. A Kafka client repeats a fault many times a second, so repeats are left out."""
    last_logged_s: dict[str, float] = {}

    def is_news(record: logging.LogRecord) -> bool:
        if not any("rdkafka#" in str(argument) for argument in record.args or ()):
            return True
        gist = re.sub(r"\d+|, \d+ identical.*suppressed", "", record.getMessage())
        if record.created - last_logged_s.get(gist, 0) < _QUIET_S:
            return False
        last_logged_s[gist] = record.created
        return True

    handler = logging.StreamHandler()
    handler.addFilter(is_news)
    logging.basicConfig(level=level, format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
