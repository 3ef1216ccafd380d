"""A transcript from the traffic: tool calls come in answers, and their results in later requests."""

from commands.run.gateway import wire
from commands.run.gateway.wire import Answer, Dialect, Json, ToolResult
from ledger.values.transcripts import Step, Transcript

READER = "gateway/1"
_LONGEST_TEXT = 20_000
_MOST_WAITING = 256


class Recorder:
    """Keeps capped steps, and the arguments of calls that await their result. No request is kept."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._waiting: dict[str, tuple[int, object]] = {}
        self._offered: set[str] = set()
        self._prompt = ""
        self._final_message = ""
        self._cut_off = False

    def asked(self, dialect: Dialect, request: Json) -> None:
        offered = {_name(tool) for tool in wire.mappings(request.get("tools"))}
        # A harness may first make a side call without tools, to title its session.
        if not self._prompt or (offered and not self._offered):
            self._prompt = _clean(dialect.prompt(request)[:_LONGEST_TEXT])
        self._offered |= offered
        latest = {result.call: result for result in dialect.results(request) if result.call in self._waiting}
        for call, result in latest.items():
            index, arguments = self._waiting.pop(call)
            self._steps[index] = _step(self._steps[index].tool, arguments, result)

    def answered(self, request: Json, answer: Answer) -> None:
        for tool in answer.tools.values():
            text = _clean("".join(tool.arguments)) or "{}"
            arguments = text if (parsed := wire.decode(text)) is None else parsed
            self._waiting[tool.id] = (len(self._steps), arguments)
            self._steps.append(_step(_clean(tool.name), arguments, None))
        while len(self._waiting) > _MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        if request.get("tools") or not self._offered:
            self._final_message = _clean("".join(answer.text)[-_LONGEST_TEXT:]) or self._final_message
            self._cut_off = not answer.ended

    def transcript(self) -> Transcript:
        """Its steps are unknown if the harness never used the API's tools: it may read commands in text."""
        actions = {_step(name, {}, None).action for name in self._offered}
        actions |= {step.action for step in self._steps}
        return Transcript(
            READER,
            steps=tuple(self._steps) if self._steps or self._offered else None,
            shell_only="shell" in actions and not actions & {"read", "search"},
            prompt=self._prompt,
            final_message=self._final_message,
            cut_off=self._cut_off,
        )


def _name(tool: Json) -> str:
    name = wire.mapping(tool.get("function")).get("name") or tool.get("name") or tool.get("type")
    return _clean(wire.string(name)[:200])


def _step(tool: str, arguments: object, result: ToolResult | None) -> Step:
    try:
        from commands.ingest.steps import make_step
    except ImportError:
        return Step(tool, "other", tool + wire.as_json(arguments))
    if result is None:
        return make_step(tool, arguments, None)
    text = wire.text_of(result.content) or (wire.as_json(result.content) if result.content else "")
    return make_step(tool, arguments, _clean(text))


def _clean(text: str) -> str:
    """Without half surrogates, which cannot be stored."""
    return text.encode(errors="replace").decode()
