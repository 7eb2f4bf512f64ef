"""Whatever ends a run midway, no kernel is blamed, results are kept, and no process is left."""

from contextlib import suppress

import psutil
import pytest

from remote_support import agents_in, ssh_board

pytestmark = pytest.mark.usefixtures("sshd")
BOARD = ("--remote", "ssh://board")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("board")


@pytest.fixture(scope="module")
def environment(folder):
    return ssh_board(folder, round_trip=0)


@pytest.fixture
def hanging(folder, environment, start, until):
    """Starts a run, and gives it and the agent's two processes once its kernel spins."""

    def spinning():
        agents = agents_in(folder)
        with suppress(psutil.Error):
            # The compiler works on the main thread, and kernels on others.
            threads = [
                one for agent in agents[1:] for one in agent.threads() if one.id != agent.pid
            ]
            return any(one.user_time > 0.3 for one in threads) and agents

    def started(*arguments, **variables):
        run = start(environment | variables, *BOARD, "--no-batch", *arguments)
        return run, until(spinning)

    yield started
    try:
        until(lambda: not agents_in(folder))
    finally:
        (folder / "pulled").unlink(missing_ok=True)


def outcome(run, project):
    assert run.wait(120) == 2
    results = project.json("r.json")["results"]
    errors = [one["findings"][0]["message"] for one in results if one["status"] == "error"]
    return [one["status"] for one in results], errors


def test_a_hang_costs_one_variant(copying, environment, folder, until):
    done = copying.cli("run", "c.yaml", *BOARD, "--timeout=1", "--json=r.json", env=environment)
    before, hang, after = copying.json("r.json")["results"]
    assert (done.returncode, before["status"], after["status"]) == (1, "pass", "pass")
    assert hang["findings"][0]["message"] == "the kernel did not finish in 1 s (--timeout)"
    assert "--remote ssh://board" in hang["rerun"]
    until(lambda: not agents_in(folder))


@pytest.mark.parametrize(("which", "words"), [(0, "closed"), (1, "killed by SIGKILL")])
def test_a_killed_agent_is_an_error_of_one_variant(hanging, copying, which, words):
    run, agents = hanging()
    agents[which].kill()
    statuses, (error,) = outcome(run, copying)
    assert statuses == ["pass", "error", "pass"]
    assert error.startswith("lost the connection to ssh://board: ") and words in error


def test_a_killed_ssh_is_an_error_of_one_variant(hanging, copying):
    run, _ = hanging()
    (client,) = [one for one in psutil.Process(run.pid).children(True) if one.name() == "ssh"]
    client.kill()
    assert outcome(run, copying)[0] == ["pass", "error", "pass"]


def test_a_pulled_cable_is_no_timeout_and_the_agent_ends_by_itself(hanging, copying, folder):
    """The silence outlasts the kernel's time limit."""
    run, _ = hanging("--timeout=3", KHARNESS_MAX_SILENCE="4")
    (folder / "pulled").touch()
    statuses, (lost, absent) = outcome(run, copying)
    assert statuses == ["pass", "error", "error"]
    assert lost == "lost the connection to ssh://board: the agent has been silent for 4 s"
    assert absent.startswith("cannot reach ssh://board: the cable is out")


def test_a_killed_host_leaves_no_process(hanging, folder, until):
    run, agents = hanging()
    run.kill()
    assert len(agents) == 2
    assert until(lambda: not agents_in(folder))


@pytest.mark.parametrize("command", ["shrink", "fuzz"])
def test_a_search_concludes_nothing_once_the_link_is_lost(copying, folder, environment, command):
    """The reference is wrong, and pulls the cable once it sees another size."""
    reference = f"""
        import pathlib
        def copy(values):
            if values.size != 8:
                pathlib.Path({str(folder / "pulled")!r}).touch()
            return values + 1"""
    copying.write("r.py", reference)
    catalogue = (copying.folder / "c.yaml").read_text().partition("cases:")[0].replace("[8]", "[N]")
    case = "{name: c, params: {hangs: 0, N: 8}, domain: {N: {min: 1, max: 99}}}"
    copying.write("c.yaml", f"{catalogue}cases: [{case}]")
    try:
        env = environment | {"KHARNESS_MAX_SILENCE": "2"}
        done = copying.cli(command, "c.yaml", *BOARD, env=env)
    finally:
        (folder / "pulled").unlink(missing_ok=True)
    assert (done.returncode, "INTERRUPTED" in done.stdout) == (2, True)
    assert "error: lost the connection to ssh://board" in done.stderr
