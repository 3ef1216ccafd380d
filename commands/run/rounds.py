"""`lab run`: a round is started, built, run and decided, going on from wherever it had got to."""

import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from commands.decide import decide
from commands.declare.guard import guard_changes
from commands.declare.harness import repository
from commands.git import git, resolve_commit
from commands.inputs.config import fingerprint
from commands.inputs.experiment import parse_experiment_file
from commands.journal import Journal
from commands.lab import Lab
from commands.run.attempts import Runner, check_tasks
from commands.run.builds import Build, BuildError, pack_source
from commands.run.meter import Stopped
from commands.run.setup import Setup, setup_of
from commands.run.watch import TaskWatch
from commands.run.workshop import Workshop
from ledger.blobs import Content
from ledger.errors import Refused
from ledger.events import Event
from ledger.events.experiments import RoundStarted
from ledger.events.runs import ArmBuilt, BuildFailed, RunAbandoned, Slot
from ledger.values.bounds import Budget, describe
from ledger.values.design import Arm
from projections.evidence import paired
from projections.experiment import Experiment
from projections.pending import exhausted, next_trials, pending, planned
from projections.replay import Replayed, replay

Progress = Callable[[int, int], None]


class Halted(Refused):
    """The budget is spent, and the round is ready to go on once it is widened."""


def run_experiment(
    lab: Lab, id: str, *, jobs: int = 1, progress: Progress | None = None, stop: threading.Event | None = None
) -> Replayed:
    """Finish the latest round, starting the first if there is none. A decided one is only replayed."""
    journal = Journal(lab, id)
    setup_of(journal.experiment.declared, lab.ledger.blob)
    if journal.experiment.latest is None:
        start_round(journal)
    return run_round(journal, len(journal.experiment.rounds), jobs=jobs, progress=progress, stop=stop)


def start_round(
    journal: Journal, *, occasion: str | None = None, budget: Budget | None = None, with_source: bool = False
) -> int:
    """Pin HEAD in a new round, and return its number. A scheduled round names its `occasion`."""
    lab, experiment = journal.lab, journal.refresh()
    setup, number = setup_of(experiment.declared, lab.ledger.blob), len(experiment.rounds) + 1
    repo = repository(setup.project)
    commit = resolve_commit(repo)
    check_tasks(journal, number, TaskWatch(experiment.declared))
    file = experiment.declared.file
    guard_changes(
        experiment.declared,
        parse_experiment_file(setup.read(file.blob), Path(file.path)),
        setup.project,
        commit,
        setup.read,
    )
    if dirty := _uncommitted(setup, experiment):
        lab.warn(f"arms are built from HEAD, so they lack your uncommitted changes, such as {dirty[0]}")
    scratch = lab.home / "work" / workshop_name(experiment) / f"source-{threading.get_native_id()}"
    source = [Content.of(pack_source(setup, commit, scratch), name=str(repo))] if with_source else []

    def events(now: Experiment) -> list[Event]:
        if len(now.rounds) >= number:
            return []
        if not (trials := next_trials(now, nightly=occasion is not None)):
            raise Refused(f"{now.id} has stopped: every arm is decided, or has had all its trials")
        return [
            RoundStarted(
                number, commit, bool(dirty), trials, budget, occasion, source[0].blob if source else None
            )
        ]

    journal.record(events, source)
    return number


def run_round(
    journal: Journal,
    number: int,
    *,
    jobs: int = 1,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
) -> Replayed:
    """Raises Halted, Stopped, or Refused when a build fails, the machine keeps failing or a task changes."""
    lab, experiment, stop = journal.lab, journal.experiment, stop or threading.Event()
    if not decide(journal, number):
        setup, watch = setup_of(experiment.declared, lab.ledger.blob), TaskWatch(experiment.declared)
        with Workshop(lab, setup, workshop_name(experiment)) as workshop:
            check_tasks(journal, number, watch)
            journal.record(lambda now: _lost(now, number))
            halt_if_spent(journal, number)
            workshop.warn_of_late_bounds()
            runner = Runner(journal, workshop, socket.gethostname(), stop, watch)
            builds = build_arms(runner, number, experiment.design.arms)
            while not decide(journal, number):
                if stop.is_set():
                    raise Stopped("interrupted")
                check_tasks(journal, number, watch)
                halt_if_spent(journal, number)
                _run_pending(runner, number, builds, jobs, progress)
    return replay(journal.experiment, number)


def workshop_name(experiment: Experiment) -> str:
    """With the declaration's hash, since one home may serve several ledgers."""
    return f"{experiment.id}-{experiment.events[0].hash.hex()[:8]}"


def build_arms(runner: Runner, number: int, arms: Iterable[Arm]) -> dict[str, Build]:
    """Every arm is built before any runs, so a patch that fails its security tests costs no model calls."""
    journal, workshop, experiment = runner.journal, runner.workshop, runner.journal.experiment
    started = experiment.rounds[number].started.event
    assert started.commit is not None
    workshop.keep_only(experiment.design.arms, started.commit)
    builds = {}
    for arm in arms:
        try:
            builds[arm.name] = workshop.build(
                arm, started.commit, source=started.source, stop=runner.stop.is_set
            )
        except BuildError as error:
            if runner.stop.is_set():
                raise Stopped("interrupted") from None
            log = Content.of(error.log)
            journal.add(BuildFailed(number, arm.name, runner.worker, error.stage, log.blob), [log])
            raise Refused(f"arm {arm.name} of {experiment.id} cannot be built: {error}") from None
        _record_build(runner, number, arm, builds[arm.name])
    return builds


def halt_if_spent(journal: Journal, number: int) -> None:
    """Raises Halted, and records it, when runs remain and there is no budget for them."""
    with journal.lock:
        experiment = journal.refresh()
        round = experiment.rounds[number]
        halts, left = exhausted(experiment, round), len(pending(experiment, round))
        if not halts or not left:
            return
        halt = halts[0]
        journal.record(lambda now: [] if now.rounds[number].halted == halt else [halt])
    flag = "--budget" if halt.bound == "cost" else "--budget-wall-clock"
    used, limit, id = describe(halt.bound, halt.used), describe(halt.bound, halt.limit), experiment.id
    raise Halted(
        f"{id} is halted with {left} run(s) to go: it has used {used} of its budget of {limit}. Nothing is "
        f"lost or decided. To go on, widen it with `lab amend {id} {flag} ...`, then `lab run {id}`."
    )


def _run_pending(
    runner: Runner, number: int, builds: Mapping[str, Build], jobs: int, progress: Progress | None
) -> None:
    journal = runner.journal
    round = journal.experiment.rounds[number]
    with journal.lock:
        slots, done = pending(journal.experiment, round), len(paired(round))
    total = max(planned(journal.experiment, round), done + len(slots))

    def run(slot: Slot) -> None:
        nonlocal done
        runner.run(slot, builds[slot.arm])
        with journal.lock:
            done += slot in round.finished
            if progress:
                progress(done, total)

    if progress:
        progress(done, total)
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for future in wait([pool.submit(run, slot) for slot in slots], return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            runner.stop.set()
            pool.shutdown(cancel_futures=True)
            raise


def _record_build(runner: Runner, number: int, arm: Arm, build: Build) -> None:
    workshop, design = runner.workshop, runner.journal.experiment.design
    config, named = workshop.configuration(arm), workshop.setup.harness
    contents = [Content.of(build.log)] if build.log else []
    mark, blob = "", None
    if config and named.config:
        varied = {name for each in design.arms for name in each.settings}
        mark = fingerprint(
            config[0], named.config.path, varied | ({named.workloads} if named.workloads else set())
        )
        contents.append(Content.of(config[0]))
        blob = contents[-1].blob
    log = contents[0].blob if build.log else None
    built = ArmBuilt(
        number,
        arm.name,
        runner.worker,
        build.key,
        mark,
        workshop.sandbox.active,
        blob,
        log,
        build.security_tested,
    )

    def events(experiment: Experiment) -> list[Event]:
        others = experiment.rounds[number].builds
        if other := next((each for each in others if each.fingerprint != mark), None):
            raise Refused(
                f"the configurations of arms {other.arm} and {arm.name} differ outside their settings"
            )
        return [] if built in others else [built]

    runner.journal.record(events, contents)


def _lost(experiment: Experiment, number: int) -> list[Event]:
    running = experiment.rounds[number].running
    return [RunAbandoned(slot, started.event.attempt, "lost") for slot, started in running.items()]


def _uncommitted(setup: Setup, experiment: Experiment) -> list[str]:
    """Changed files that the declaration does not pin as they stand."""
    harness, repo = setup.harness, repository(setup.project)
    files = (harness.project, harness.config, harness.bundle, experiment.declared.file)
    pinned = [Path(file.path) for file in files if file]
    pinned += [Path(task.path) for task in setup.tasks.values()]
    pinned += [Path(folder.path) for folder in setup.suite_folders]
    names = (
        git(repo, "diff", "--name-only", "--relative", "-z", "HEAD").decode(errors="replace").split("\0")[:-1]
    )
    return [name for name in names if not any((repo / name).is_relative_to(path) for path in pinned)]
