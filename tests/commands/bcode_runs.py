"""Made-up bcode reports, with their transcripts."""

import json

LOOPING = [("bash", {"command": "go test ./..."})] * 3
CAREFUL = [("read", {"path": "a.go"}), ("edit", {"path": "a.go"}), ("bash", {"command": "go test ./..."})]


def write_runs(folder, runs, name="direct-1"):
    """`runs` maps a task to its calls, or to its calls and further fields of its result."""
    results = []
    (folder / "sessions").mkdir(parents=True, exist_ok=True)
    for task, given in runs.items():
        calls, fields = given if isinstance(given, tuple) else (given, {})
        session = f"{name}-{task}"
        results.append({"id": task, "success": True, "session_id": session, "wall_seconds": 1, **fields})
        lines = [{"type": "session", "session": {"id": session}}]
        for number, (tool, arguments) in enumerate(calls):
            call = {"id": f"c{number}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
            asked = {"role": "assistant", "tool_calls": [call]}
            answered = {"role": "tool", "tool_call_id": call["id"], "content": "ok"}
            lines += [{"type": "message", "message": message} for message in (asked, answered)]
        (folder / "sessions" / f"{session}.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
    report = folder / f"{name}.json"
    report.write_text(json.dumps({"id": name, "results": results, "summary": {}}))
    return report
