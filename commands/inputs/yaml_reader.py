"""The YAML library's reader, made to give up early on nesting that it would take seconds to refuse."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scanner import Scanner, ScannerError

_MOST_OPEN_BRACKETS = 100


class _Scanner(Scanner):
    def fetch_flow_collection_start(self, *arguments: Any, **named: Any) -> None:
        if self.flow_level >= _MOST_OPEN_BRACKETS:
            raise ScannerError(None, None, "it is nested too deeply", self.reader.get_mark())
        super().fetch_flow_collection_start(*arguments, **named)


def yaml_reader() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _Scanner
    return yaml
