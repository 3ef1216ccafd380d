"""A small coding agent: a loop around a model, with real tools. It writes an ATIF transcript.

Its model is scripted, and is in this file: it knows the edits in fixes.json, but makes one only when it
can see a failure in a tool's output, and checks its work only when its instructions say to.
A token here is four characters of what the model was really sent.
"""

import json
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

Call = tuple[str, dict[str, str]]

CHECK: Call = ("bash", {"command": "sh check.sh"})


def model(instructions: str, history: list[tuple[Call, str]]) -> Call | None:
    if not history:
        return CHECK
    (tool, arguments), result = history[-1]
    if tool == "bash":
        failures = [line.split()[1] for line in result.splitlines() if line.startswith("FAIL ")]
        return ("read", {"path": failures[0]}) if failures else None
    if tool == "read":
        made = sum(call[0] == "edit" for call, _ in history)
        fixes = json.loads(Path(__file__).with_name("fixes.json").read_text()).get(arguments["path"], [])
        return ("edit", {**arguments, "old": fixes[made][0], "new": fixes[made][1]}) if fixes[made:] else None
    return CHECK if "after every edit" in instructions.lower() else None


def use(tool: str, arguments: dict[str, str], settings: dict[str, int]) -> str:
    if tool == "bash":
        done = subprocess.run(arguments["command"], shell=True, capture_output=True, text=True)
        result, half = done.stdout + done.stderr, settings["observation_bytes"] // 2
        if len(result) > 2 * half:
            result = f"{result[:half]}\n[pruned]\n{result[-half:]}"
    elif tool == "read":
        result = Path(arguments["path"]).read_text()
    else:
        path = Path(arguments["path"])
        path.write_text(path.read_text().replace(arguments["old"], arguments["new"], 1))
        result = f"edited {path}"
    return result[: settings["max_tool_output"]]


def work(settings: dict[str, int], instructions: str, prompt: str) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = [{"step_id": 1, "source": "user", "message": prompt}]
    history: list[tuple[Call, str]] = []
    for turn in range(settings["max_turns"]):
        call = model(instructions, history)
        sent, answered = len(instructions + prompt + json.dumps(history)) // 4, len(json.dumps(call)) // 4
        metrics = {
            "prompt_tokens": sent,
            "completion_tokens": answered,
            "cost_usd": (sent + 5 * answered) / 1e6,
        }
        steps.append(
            {"step_id": turn + 2, "source": "agent", "message": "" if call else "Done.", "metrics": metrics}
        )
        if call is None:
            break
        history.append((call, use(*call, settings)))
        steps[-1]["tool_calls"] = [
            {"tool_call_id": str(turn), "function_name": call[0], "arguments": call[1]}
        ]
        steps[-1]["observation"] = {"results": [{"source_call_id": str(turn), "content": history[-1][1]}]}
    return steps


if __name__ == "__main__":
    config, bundle, prompt_file, out = map(Path, sys.argv[1:])
    instructions = "\n".join(path.read_text() for path in sorted(bundle.rglob("*.md")))
    steps = work(tomllib.loads(config.read_text())["agent"], instructions, prompt_file.read_text())
    agent = {"name": "demo-agent", "version": "1", "model_name": "scripted"}
    (out / "trajectory.json").write_text(
        json.dumps({"schema_version": "ATIF-v1.6", "agent": agent, "steps": steps})
    )
