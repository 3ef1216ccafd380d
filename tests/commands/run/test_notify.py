import json
import socket
import time

import pytest

from commands.inputs.project import parse_project
from commands.run.notify import notify
from tests.model_server import ModelServer, Raw, Say

NOTICE = {"bound": "cost", "task": "$(touch planted)"}


@pytest.fixture
def tell(tmp_path, warnings):
    def tell(timeout=20, **targets):
        project = parse_project(json.dumps({"notify": targets}).encode(), tmp_path / "lab.yaml")
        notify(project, targets, NOTICE, warnings.append, timeout)

    return tell


def test_a_command_and_a_webhook_both_get_the_notice(tell, tmp_path, warnings):
    with ModelServer([Raw(200)]) as server:
        tell(pager={"command": "cat > notice.json"}, chat={"webhook": f"{server.url}/hook"})
    assert json.loads((tmp_path / "notice.json").read_text()) == NOTICE
    assert [(request.path, request.body) for request in server.requests] == [("/hook", NOTICE)]
    assert warnings == []


def test_failures_are_warnings_that_keep_a_webhooks_secret(tell, warnings):
    with ModelServer([Raw(500)]) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        tell(
            a={"command": "echo no pager >&2; exit 3"},
            b={"webhook": f"{server.url}/secret"},
            c={"webhook": f"http://127.0.0.1:{closed.getsockname()[1]}/secret"},
            d={"webhook": "secret"},
        )
    causes = ["status 3: no pager", "status 500", "cannot be reached", "not an http"]
    assert all(cause in warning for cause, warning in zip(causes, warnings, strict=True))
    assert "secret" not in str(warnings)


def test_one_that_hangs_is_stopped_with_its_children(tell, tmp_path, warnings):
    with ModelServer([Say(delay=60)]) as server:
        slow = {"command": "(sleep 0.6; touch late) & sleep 60"}
        tell(timeout=0.1, a=slow, b={"webhook": f"{server.url}/messages"})
        time.sleep(0.7)
    assert warnings == [f"{name} was not informed: it took more than 0.1s" for name in "ab"]
    assert not (tmp_path / "late").exists()
