from concurrent.futures import ThreadPoolExecutor

from commands.git import resolve_commit
from commands.journal import load_experiment
from commands.run.builds import build
from commands.run.confinement.sandbox import Sandbox
from commands.run.setup import setup_of
from tests.harness import git, make_project


def test_one_repository_is_built_for_many_experiments_at_once(cli, tmp_path, ledger, home):
    project = make_project(tmp_path, tasks=1)
    cli("declare", project.experiment())
    setup, commit = (
        setup_of(load_experiment(ledger, "exp").declared, ledger.blob),
        resolve_commit(project.root),
    )
    with ThreadPoolExecutor(8) as pool:
        builds = list(pool.map(lambda n: build(setup, commit, None, home / str(n), Sandbox()), range(16)))
    assert all((each.tree / "agent.sh").exists() for each in builds)
    assert len(git(project.root, "worktree", "list").splitlines()) == 1
