#!/usr/bin/env python3
"""Compares `runner filecheck`, `update-checks` and `test` with LLVM 22's tools, for results and for speed.

  check_test_tools.py filecheck [TESTS]         same exit status as FileCheck-22, on original and mutated inputs
  check_test_tools.py update-checks TESTS LIST  the files in LIST are restored after their -NEXT lines are deleted
  check_test_tools.py filecheck-speed [TESTS]   speedup over FileCheck-22 on the ten largest tests
  check_test_tools.py suite-speed [TESTS]       speedup of `test` over lit, and of `update-checks` over llc-22 alone
  check_test_tools.py scale                     time for 100,000 directives of each kind, relative to 10,000

TESTS is a directory of .mir tests, such as llvm/test/CodeGen/AMDGPU; the default is mir-tests. Requires llvm-22 and
llvm-22-tools.
"""

import argparse
import os
import random
import re
import shlex
import tempfile
from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import corpus
import harness
from harness import ANY_STATUS, SUCCESS, SUCCESS_OR_ERROR, Command, require_cases, run_command

LLVM_BIN_DIRECTORY = Path("/usr/lib/llvm-22/bin")
FILECHECK = ["FileCheck-22", "--dump-input=never"]
# The status of both tools for invalid directives or options. 0 is a match, and 1 a mismatch.
USAGE_ERROR = 2
FILECHECK_STATUSES = (0, 1, USAGE_ERROR)
# A shell function that replaces FileCheck in RUN lines, and saves the arguments and the input of each call.
FILECHECK_STUB = 'FileCheck() { call=$(mktemp XXXXXX); printf "%s\\0" "$@" > "$call.args"; cat > "$call"; }'

# The runner rejects misspelled directives, which FileCheck ignores. This limits the share of such calls.
MAX_SKIPPED_SHARE = 0.005
# FileCheck-22 must accept this share of the original inputs, and reject this share of the mutated ones. Otherwise a
# tool with a constant exit status could agree with it.
MIN_ACCEPTED_SHARE = 0.7
MIN_REJECTED_SHARE = 0.25
MIN_FILECHECK_SPEEDUP = 2
MIN_SUITE_SPEEDUP = 20
MAX_SCALING_RATIO = 15


@dataclass
class FileCheckCall:
    """The arguments of a FileCheck command in a RUN line, and the file with its standard input."""

    arguments: list[str]
    input_path: Path


def parse_run_lines(test: Path) -> list[str]:
    """Returns the commands of `test`, with %s, %S and %t substituted."""
    lines = re.findall(r"RUN:(.*)", test.read_text(errors="replace"))
    script = "\n".join(line.strip() for line in lines).replace("\\\n", " ")
    substitutions = {"%s": shlex.quote(str(test)), "%S": shlex.quote(str(test.parent)), "%t": "./tmp"}
    return re.sub("%[sSt]", lambda match: substitutions[match[0]], script).splitlines()


def record_filecheck_calls(test: Path, directory: Path) -> list[FileCheckCall]:
    """Runs the RUN lines of `test` with FILECHECK_STUB, in a new subdirectory of `directory`."""
    call_directory = Path(tempfile.mkdtemp(dir=directory))
    for line in parse_run_lines(test):
        # llc-22 may fail on a test from another LLVM release. The runner must not fail on its own tests.
        allowed_statuses = SUCCESS if re.match("(not )?runner ", line) else ANY_STATUS
        command = ["bash", "-o", "pipefail", "-c", f"{FILECHECK_STUB}; {line}"]
        run_command(*command, cwd=call_directory, allowed_statuses=allowed_statuses)
    paths = call_directory.glob("*.args")
    calls = [FileCheckCall(path.read_text().split("\0")[:-1], path.with_suffix("")) for path in paths]
    return sorted(calls, key=lambda call: call.arguments)


def generate_mutations(text: bytes, seed: str, count: int) -> Iterator[bytes]:
    """Yields `count` copies of `text` with one line deleted or changed, usually in a function body."""
    rng = random.Random(seed)
    lines = text.splitlines(keepends=True)
    body_indices = [index for index, line in enumerate(lines) if re.match(rb"    \S|  bb\.|name:", line)]
    mutators: list[Callable[[bytes], bytes]] = [
        lambda line: b"",
        lambda line: re.sub(rb"\d+", lambda number: b"%d" % (int(number[0]) + 1), line, count=1),
        lambda line: line.rstrip(b"\n") + b"7\n",
        lambda line: re.sub(rb"(.*\w)\w", rb"\1Z", line, count=1),
    ]
    for mutation_index in range(count if lines else 0):
        index = rng.choice(body_indices) if body_indices and rng.random() < 0.9 else rng.randrange(len(lines))
        mutated_line = mutators[mutation_index % len(mutators)](lines[index])
        yield b"".join([*lines[:index], mutated_line, *lines[index + 1 :]])


def check_filecheck(arguments: argparse.Namespace, directory: Path) -> bool:
    mismatch_directory = corpus.reset_directory("filecheck-mismatches")

    def compare_call(test: Path, call: FileCheckCall) -> Counter[str]:
        counts, original = Counter[str](), call.input_path.read_bytes()
        mutations = generate_mutations(original, test.name + "".join(call.arguments[-1:]), arguments.mutation_count)
        for index, text in enumerate([original, *mutations]):
            expected, actual = (
                run_command(*tool, *call.arguments, input=text, allowed_statuses=FILECHECK_STATUSES)
                for tool in (FILECHECK, [arguments.runner, "filecheck"])
            )
            if index == 0 and actual.returncode == USAGE_ERROR != expected.returncode:
                print(f"skipped, because only the runner rejects the directives: {actual.stderr.strip()}")
                return Counter(skipped=1)
            if index == 0:
                counts.update(originals=1, accepted_originals=expected.returncode == 0)
            else:
                counts.update(mutations=1, rejected_mutations=expected.returncode == 1)
            if actual.returncode != expected.returncode:
                counts["mismatches"] += 1
                saved_input = mismatch_directory / f"{test.stem}-{call.input_path.name}-{index}"
                saved_input.write_bytes(text)
                command = f"runner filecheck {shlex.join(call.arguments)} < {saved_input}"
                print(f"status {actual.returncode}, expected {expected.returncode}: {command}")
        return counts

    def compare_test(test: Path) -> Counter[str]:
        return sum((compare_call(test, call) for call in record_filecheck_calls(test, directory)), Counter[str]())

    counts = sum(harness.map_parallel(compare_test, corpus.list_files(arguments.tests, "**/*.mir")), Counter[str]())
    input_count = counts["originals"] + counts["mutations"]
    require_cases(range(input_count), f"FileCheck calls to compare in {arguments.tests}")
    print(
        f"same exit status on {input_count - counts['mismatches']} of {input_count} inputs; FileCheck-22 accepts "
        f"{counts['accepted_originals']} of {counts['originals']} original inputs and rejects "
        f"{counts['rejected_mutations']} of {counts['mutations']} mutated ones; {counts['skipped']} calls skipped"
    )
    return (
        not counts["mismatches"]
        and counts["skipped"] <= MAX_SKIPPED_SHARE * counts["originals"]
        and counts["accepted_originals"] >= MIN_ACCEPTED_SHARE * counts["originals"]
        and counts["rejected_mutations"] >= MIN_REJECTED_SHARE * counts["mutations"]
    )


def check_update_checks(arguments: argparse.Namespace, directory: Path) -> bool:
    names = require_cases(arguments.list.read_text().splitlines(), f"file names in {arguments.list}")
    originals = {name: (arguments.tests / name).read_bytes() for name in names}
    for name, text in originals.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(re.sub(rb"(?m)^ *; *[\w-]+-NEXT:.*\n", b"", text))
    copies = [directory / name for name in names]
    print(run_command(arguments.runner, "update-checks", "--llc=llc-22", *copies, timeout=3600).stderr, end="")
    mismatches = [name for name, text in originals.items() if (directory / name).read_bytes() != text]
    print(*mismatches, f"{len(names) - len(mismatches)} of {len(names)} files are restored byte for byte", sep="\n")
    return not mismatches


def measure_cpu_seconds(commands: list[Command], allowed_statuses: Container[int] = SUCCESS) -> list[float]:
    """Returns the median CPU time of each of `commands` in ten rounds."""
    all_usages = harness.measure_rounds(commands, 10, allowed_statuses)
    return [median(usage.cpu_seconds for usage in usages) for usages in all_usages]


def report_ratio(title: str, numerator_seconds: float, denominator_seconds: float) -> float:
    ratio = numerator_seconds / denominator_seconds
    print(f"{title:60} {numerator_seconds * 1000:9.1f} ms {denominator_seconds * 1000:8.1f} ms {ratio:6.1f}x")
    return ratio


def check_filecheck_speed(arguments: argparse.Namespace, directory: Path) -> bool:
    def measure_call(call: FileCheckCall) -> list[float]:
        flags = [*call.arguments, f"--input-file={call.input_path}"]
        # A test from another LLVM release may not match llc-22's output. Both tools must then report that.
        status = run_command(*FILECHECK, *flags, allowed_statuses=FILECHECK_STATUSES).returncode
        return measure_cpu_seconds([[*FILECHECK, *flags], [arguments.runner, "filecheck", *flags]], [status])

    speedups = []
    for test in sorted(corpus.list_files(arguments.tests, "**/*.mir"), key=lambda test: -test.stat().st_size)[:10]:
        if times := [measure_call(call) for call in record_filecheck_calls(test, directory)]:
            speedups.append(report_ratio(test.name, *map(sum, zip(*times, strict=True))))
    return min(require_cases(speedups, "FileCheck calls in the ten largest tests")) >= MIN_FILECHECK_SPEEDUP


def convert_to_llc_command(runner_command: re.Match[bytes]) -> bytes:
    """Converts the runner arguments in group 1 of `runner_command` to a command that llc-22 also accepts."""
    flags = re.sub(rb"-verify-semantics |-o - ", b"", runner_command[1]).replace(b"-passes=", b"-run-pass=")
    return b"llc -o - " + (flags if b"-mtriple" in flags else b"-mtriple=amdgcn " + flags)


def prepare_shared_test(runner: Path, test: Path, junit_path: Path) -> bool:
    """Regenerates the checks of `test`. Returns true if it then passes with the runner and with LLVM's tools."""
    lines = parse_run_lines(test)
    if not lines or not all(line.startswith("llc ") and "./tmp" not in line for line in lines):
        return False
    for command in (["update-checks"], ["test", f"--junit={junit_path}"]):
        if run_command(runner, *command, test, allowed_statuses=SUCCESS_OR_ERROR).returncode:
            return False
    if ElementTree.parse(junit_path).find(".//skipped") is not None:
        return False
    return not run_command("bash", "-eo", "pipefail", "-c", "\n".join(lines), allowed_statuses=ANY_STATUS).returncode


def check_suite_speed(arguments: argparse.Namespace, directory: Path) -> bool:
    """Times the tests that pass both with the runner and with LLVM's tools."""
    runner, suite, llc_script = arguments.runner, directory / "suite", directory / "llc.sh"
    suite.mkdir()
    llc_commands = []
    for test in corpus.list_files(arguments.tests, "**/*.mir"):
        copy = suite / "-".join(test.relative_to(arguments.tests).parts)
        copy.write_bytes(re.sub(rb"(?<=RUN: )runner (-[^|\n]*)", convert_to_llc_command, test.read_bytes()))
        if prepare_shared_test(runner, copy, directory / "junit.xml"):
            llc_commands += [line.split("|")[0] for line in parse_run_lines(copy)]
        else:
            copy.unlink()
    require_cases(llc_commands, f"tests in {arguments.tests} pass with both the runner and llc-22")
    print(f"{len(list(suite.glob('*.mir')))} tests with {len(llc_commands)} RUN lines")
    (suite / "lit.cfg").write_text(
        "import lit.formats\nconfig.name = 'mir'\nconfig.suffixes = ['.mir']\n"
        f"config.test_format = lit.formats.ShTest()\nconfig.test_exec_root = {str(directory)!r}\n"
    )
    llc_script.write_text("\n".join(llc_commands))
    comparisons: dict[str, list[Command]] = {
        "lit, runner test": [["lit", "-q", suite], [runner, "test", suite]],
        "llc-22, runner update-checks": [["sh", "-e", llc_script], [runner, "update-checks", suite]],
    }
    speedups = []
    for title, commands in comparisons.items():
        all_usages = harness.measure_rounds(commands, 5)
        cpu_times = (median(usage.cpu_seconds for usage in usages) for usages in all_usages)
        wall_times = (median(usage.wall_seconds for usage in usages) for usages in all_usages)
        speedups += [report_ratio(f"{title}: CPU time", *cpu_times), report_ratio(f"{title}: wall time", *wall_times)]
    return min(speedups) >= MIN_SUITE_SPEEDUP


def check_scaling(arguments: argparse.Namespace, directory: Path) -> bool:
    runner, sizes = arguments.runner, (100_000, 10_000)
    # The first line of each check file, and the template of its other lines.
    templates = {
        "CHECK-NEXT": ("CHECK: S_MOV\n", "CHECK-NEXT: [[R{0}:%[0-9]+]]:sreg_32 = S_MOV_B32 {0};\n"),
        "CHECK-LABEL": ("", "CHECK-LABEL: S_MOV_B32 {0};\n"),
        "CHECK-DAG": ("", "CHECK-DAG: S_MOV_B32 {0};\n"),
        "equal CHECK-DAG": ("", "CHECK-DAG: [[R{0}:%[0-9]+]]:sreg_32 = S_MOV_B32\n"),
        "CHECK-NOT": ("", "CHECK-NOT: S_MOV_B32 {0}x\n"),
    }
    ratios = []
    for title, (first_line, template) in templates.items():
        commands: list[Command] = []
        for size in sizes:
            check_file, input_file = directory / f"{size}.checks", directory / f"{size}.txt"
            check_file.write_text(first_line + "".join(map(template.format, range(1, size + 1))))
            input_file.write_text("".join(f"  %{n}:sreg_32 = S_MOV_B32 {n};\n" for n in range(size + 1)))
            commands.append([runner, "filecheck", check_file, f"--input-file={input_file}"])
        ratios.append(report_ratio(f"{title}: 100,000 and 10,000", *measure_cpu_seconds(commands)))
    tests = {size: directory / f"{size}.mir" for size in sizes}
    for size, test in tests.items():
        body = "".join(f"    %{n}:sreg_32 = S_MOV_B32 {n}\n" for n in range(size))
        run_line = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=none -o - %s | FileCheck %s"
        test.write_text(f"{run_line}\n---\nname: f\nbody: |\n  bb.0:\n{body}...\n")
    run_command(runner, "update-checks", *tests.values())
    for subcommand in ("update-checks", "test"):
        times = measure_cpu_seconds([[runner, subcommand, test] for test in tests.values()])
        ratios.append(report_ratio(f"runner {subcommand}: 100,000 and 10,000", *times))
    return max(ratios) <= MAX_SCALING_RATIO


CHECKS: dict[str, harness.Check] = {
    "filecheck": check_filecheck,
    "update-checks": check_update_checks,
    "filecheck-speed": check_filecheck_speed,
    "suite-speed": check_suite_speed,
    "scale": check_scaling,
}


def main() -> bool:
    parser = harness.create_parser(__doc__)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("tests", nargs="?", type=lambda path: Path(path).resolve(), default=corpus.TEST_DIRECTORY)
    parser.add_argument("list", nargs="?", type=Path, help="a file with one path per line, relative to TESTS")
    parser.add_argument("--mutation-count", type=int, default=4, metavar="N", help="per input; default: %(default)s")
    arguments = parser.parse_intermixed_args()
    if arguments.check == "update-checks" and not arguments.list:
        parser.error("update-checks requires TESTS and LIST")
    with tempfile.TemporaryDirectory() as bin_directory, tempfile.TemporaryDirectory() as directory:
        # RUN lines name the runner and LLVM's tools without a path or a version suffix.
        Path(bin_directory, "runner").symlink_to(arguments.runner.resolve())
        os.environ["PATH"] = f"{bin_directory}:{LLVM_BIN_DIRECTORY}:{os.environ['PATH']}"
        return CHECKS[arguments.check](arguments, Path(directory))


if __name__ == "__main__":
    harness.run_main(main)
