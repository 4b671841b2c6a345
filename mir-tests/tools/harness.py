"""Runs and times commands for the scripts in this directory, and determines their exit status.

A script must not pass without checking anything. `run_command` and `measure_command` raise CheckError on an exit status
that the caller did not allow, `require_cases` raises it on an empty collection, and `run_main` turns it into status 1.
"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Container, Iterable, Mapping, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Cases = TypeVar("Cases", bound=Sized)
Command = Sequence[str | Path]
Process = subprocess.CompletedProcess[str]
# Takes the parsed arguments and a temporary directory. Returns true if the check passes.
Check = Callable[[argparse.Namespace, Path], bool]

PROJECT_DIRECTORY = Path(__file__).resolve().parents[2]
DEFAULT_RUNNER = PROJECT_DIRECTORY / "target/release/runner"

SUCCESS = (0,)
SUCCESS_OR_ERROR = (0, 1)
# Includes signals and timeouts. For llc, which aborts on invalid input, and for callers that report each failure.
ANY_STATUS = range(-signal.NSIG, 256)
TIMEOUT_STATUS = 124

# Symbolizing the backtrace of an llc abort takes a second.
os.environ["LLVM_DISABLE_SYMBOLIZATION"] = "1"


class CheckError(Exception):
    """A check cannot produce a result: a command failed unexpectedly, or there are no cases."""


def require_cases(cases: Cases, description: str) -> Cases:
    """Returns `cases`, or raises CheckError if it is empty. `description` is a plural noun phrase."""
    if not len(cases):
        raise CheckError(f"no {description}")
    return cases


def require_status(argv: list[str], status: int, stderr: str, allowed_statuses: Container[int]) -> None:
    if status not in allowed_statuses:
        raise CheckError(f"unexpected exit status {status} from {shlex.join(argv)[:300]}\n{stderr[:1000]}".rstrip())


# Running commands


def run_command(
    *command: str | Path,
    input: str | bytes = "",
    allowed_statuses: Container[int] = SUCCESS,
    timeout: float = 120,
    cwd: Path | None = None,
    stdout_encoding: str = "utf-8",
) -> Process:
    """Runs `command` and captures its output. Its status is TIMEOUT_STATUS if it exceeds `timeout` seconds."""
    argv = [str(argument) for argument in command]
    stdin = input.encode() if isinstance(input, str) else input
    try:
        raw = subprocess.run(argv, input=stdin, capture_output=True, timeout=timeout, cwd=cwd, check=False)
        stdout, stderr = raw.stdout.decode(stdout_encoding, "replace"), raw.stderr.decode(errors="replace")
        process = Process(argv, raw.returncode, stdout, stderr)
    except subprocess.TimeoutExpired:
        process = Process(argv, TIMEOUT_STATUS, "", f"timeout after {timeout} s")
    except OSError as error:
        raise CheckError(f"cannot run {argv[0]}: {error.strerror}") from error
    require_status(argv, process.returncode, process.stderr, allowed_statuses)
    return process


def capture_stdout(*command: str | Path, input: str = "", timeout: float = 120) -> str:
    """Returns the standard output of `command`, which must succeed."""
    return run_command(*command, input=input, timeout=timeout).stdout


def map_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))


# Timing commands


@dataclass(frozen=True)
class ResourceUsage:
    wall_seconds: float
    # Includes child processes.
    cpu_seconds: float
    # 0 unless `track_memory` is set.
    peak_megabytes: float


def measure_command(
    command: Command, *, allowed_statuses: Container[int] = SUCCESS, timeout: float = 900, track_memory: bool = False
) -> ResourceUsage:
    """Runs `command` and discards its output. `track_memory` requires GNU time, which adds about a millisecond."""
    argv = [str(argument) for argument in command]
    with tempfile.NamedTemporaryFile("r") as peak_file, tempfile.TemporaryFile("w+", errors="replace") as stderr:
        # A direct child would inherit the peak memory of this process; a child of `time` does not.
        prefix = ["time", "--quiet", "--format=%M", f"--output={peak_file.name}"] if track_memory else []
        start = time.perf_counter()
        try:
            child = subprocess.Popen(
                prefix + argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=stderr, process_group=0
            )
        except OSError as error:
            raise CheckError(f"cannot run {(prefix + argv)[0]}: {error.strerror}") from error
        # Popen.wait(timeout) polls, which would distort the time of a short command.
        timer = threading.Timer(timeout, os.killpg, (child.pid, signal.SIGKILL))
        timer.start()
        try:
            _, wait_status, resources = os.wait4(child.pid, 0)
            wall_seconds = time.perf_counter() - start
        except KeyboardInterrupt:
            os.killpg(child.pid, signal.SIGKILL)
            raise
        finally:
            timer.cancel()
        child.returncode = TIMEOUT_STATUS if wall_seconds >= timeout else os.waitstatus_to_exitcode(wait_status)
        stderr.seek(0)
        require_status(argv, child.returncode, stderr.read(), allowed_statuses)
        return ResourceUsage(wall_seconds, resources.ru_utime + resources.ru_stime, int(peak_file.read() or 0) / 1024)


def measure_rounds(
    commands: Sequence[Command], round_count: int, allowed_statuses: Container[int] = SUCCESS
) -> list[list[ResourceUsage]]:
    """Runs all of `commands` in order, `round_count` times. Returns the measurements of each command."""
    rounds = [
        [measure_command(command, allowed_statuses=allowed_statuses) for command in commands]
        for _ in require_cases(range(round_count), "rounds to measure")
    ]
    return [list(usages) for usages in zip(*rounds, strict=True)]


# Command line and exit status


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Returns a parser for `--runner`, to which a script adds its own arguments."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runner", type=Path, default=DEFAULT_RUNNER, help="default: %(default)s")
    return parser


def report_errors(check_name: str, errors: Sequence[str | None], description: str) -> bool:
    """Prints `errors`, which has None for each case that passes, and a summary. Returns true if all cases pass."""
    messages = [error for error in require_cases(errors, f"cases for {check_name}") if error is not None]
    for message in messages:
        print(f"{check_name}: error: {message}")
    print(f"{check_name}: {len(errors) - len(messages)} of {len(errors)} {description}")
    return not messages


def run_named_checks(parser: argparse.ArgumentParser, checks: Mapping[str, Check], defaults: Sequence[str]) -> bool:
    """Runs the checks named on the command line, or else `defaults`. Returns true if all pass."""
    parser.add_argument("checks", nargs="*", default=defaults, metavar="CHECK", help=", ".join(checks))
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - set(checks):
        parser.error(f"unknown check '{unknown.pop()}'")
    with tempfile.TemporaryDirectory() as directory:
        results = [checks[name](arguments, Path(directory)) for name in arguments.checks]
    return all(results)


def run_main(main: Callable[[], bool]) -> NoReturn:
    """Exits with status 0 if `main` returns true, and with status 1 if it returns false or raises CheckError."""
    try:
        sys.exit(0 if main() else 1)
    except CheckError as error:
        sys.exit(f"{Path(sys.argv[0]).name}: error: {error}")
