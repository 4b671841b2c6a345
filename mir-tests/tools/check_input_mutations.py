#!/usr/bin/env python3
"""Applies one mutation each to real functions, and checks that the runner and llc accept the same mutants.

  check_input_mutations.py --quick --min-agreement 97

A quarter of the mutations are in the function header. A diagnostic has the correct location if it points to the mutated
line, to a line that llc reports, or to an instruction or block that references a name on the mutated line: deleting
a def makes its uses invalid. Status 0 means that the agreement and the share of correct locations both reach
--min-agreement, and that the runner never crashed. Each mismatch is saved as a .mir file that starts with its command
and both diagnostics.
"""

import random
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import corpus
import harness
from corpus import Case
from toolchain import LLC, RELEASE_FLAG

MAX_FILE_BYTES = 300_000
TOKEN = re.compile(r"[%$@!]?[\w.-]+|\S")
NAME = re.compile(r"bb\.\d+|%stack\.\d+|%\w+|[sva]gpr\d+|\$(?:scc|vcc)")
TOKEN_KINDS = [
    r"%\d+\b",
    r"\$\w+",
    r"(?<![\w%.$!])-?\d+\b",
    r"\b[A-Z][A-Z0-9]*_\w+",
    r"(?<=:)\w+",
    r"(?<=\()[sp]\d+",
    r"%bb\.\d+",
]
OPERAND_FLAGS = ["killed", "undef", "dead", "implicit", "implicit-def", "renamable", "early-clobber"]

# Takes a line and the text of its function, and returns the replacement for the line.
Mutator = Callable[[random.Random, str, str], str]


def replace_random_match(
    rng: random.Random, pattern: str | re.Pattern[str], line: str, get_replacement: Callable[[str], str]
) -> str:
    matches = list(re.finditer(pattern, line))
    if not matches:
        return line
    match = rng.choice(matches)
    return line[: match.start()] + get_replacement(match[0]) + line[match.end() :]


def replace_token_with_same_kind(rng: random.Random, line: str, function: str) -> str:
    kind = rng.choice([kind for kind in TOKEN_KINDS if re.search(kind, line)] or TOKEN_KINDS)
    return replace_random_match(rng, kind, line, lambda _: rng.choice(re.findall(kind, function)))


MUTATORS: dict[str, Mutator] = {
    "delete a line": lambda rng, line, function: "",
    "duplicate a line": lambda rng, line, function: line + line,
    "delete a character": lambda rng, line, function: replace_random_match(rng, r"\S", line, lambda _: ""),
    "change a character": lambda rng, line, function: replace_random_match(
        rng, r"\S", line, lambda _: rng.choice("019ax_,:(%$")
    ),
    "delete a token": lambda rng, line, function: replace_random_match(rng, TOKEN, line, lambda _: ""),
    "delete an operand": lambda rng, line, function: replace_random_match(rng, r", [^,\n]+", line, lambda _: ""),
    "duplicate an operand": lambda rng, line, function: replace_random_match(
        rng, r", [^,\n]+", line, lambda old: old + old
    ),
    "add a flag": lambda rng, line, function: replace_random_match(
        rng, r"[%$]\w+", line, lambda old: f"{rng.choice(OPERAND_FLAGS)} {old}"
    ),
    "change a number": lambda rng, line, function: replace_random_match(
        rng, r"\d+", line, lambda old: str(rng.choice([int(old) + 1, 2 * int(old), 0, 77, 4096, 1 << 20]))
    ),
    "replace a token with one of the same kind": replace_token_with_same_kind,
}


@dataclass
class Mutant:
    flags: list[str]
    mutator_name: str
    lines: list[str]
    # Starts at 1.
    line_number: int
    old_line: str
    new_line: str


def generate_mutant(rng: random.Random, case: Case) -> Mutant | None:
    """Returns the IR module and one function of `case` with one mutation, or None if the mutation has no effect."""
    documents = corpus.split_documents(corpus.make_llc_readable(case.before_path.read_text()))
    if len(documents) < 2:
        return None
    module, function = documents[0], rng.choice(documents[1:])
    lines = (module + function).splitlines(True)
    header_start = module.count("\n") + 1
    body_start = next(index for index in range(header_start, len(lines)) if lines[index].startswith("body:"))
    span = range(header_start, body_start) if rng.random() < 0.25 else range(body_start + 1, len(lines) - 1)
    candidates = [index for index in span if lines[index].strip()]
    if not candidates:
        return None
    index, mutator_name = rng.choice(candidates), rng.choice(list(MUTATORS))
    old_line, new_line = lines[index], MUTATORS[mutator_name](rng, lines[index], function)
    if new_line == old_line:
        return None
    lines[index] = new_line
    return Mutant(case.flags, mutator_name, "".join(lines).splitlines(), index + 1, old_line, new_line)


def has_correct_location(mutant: Mutant, runner_stderr: str, llc_stderr: str) -> bool:
    runner_lines, llc_lines = (
        {int(number) for number in re.findall(r"<stdin>:(\d+)", stderr)} for stderr in (runner_stderr, llc_stderr)
    )
    mutated_lines = range(mutant.line_number, mutant.line_number + max(1, mutant.new_line.count("\n")))
    if runner_lines & {*mutated_lines, *llc_lines}:
        return True
    mutated_text = re.sub(r"id: (\d+)", r"%\1 %stack.\1", f"{mutant.old_line}\n{mutant.new_line}")
    source_lines = re.findall(r"^ *\d+ \| (.*)", runner_stderr, re.MULTILINE)
    messages = re.findall(r"^error: (.*)", runner_stderr, re.MULTILINE)
    reported_names = set(NAME.findall("\n".join(source_lines + messages)))
    return bool(runner_lines) and not reported_names.isdisjoint(NAME.findall(mutated_text))


def classify_mutant(runner: Path, output_directory: Path, job: tuple[int, Mutant]) -> str:
    index, mutant = job
    mir = "\n".join(mutant.lines) + "\n"
    flags = [*mutant.flags, "-x=mir", "-run-pass=none", "-o", "-"]
    actual, expected = (
        harness.run_command(*program, *flags, input=mir, allowed_statuses=harness.ANY_STATUS, timeout=20)
        for program in ([str(runner), RELEASE_FLAG], [LLC])
    )
    if actual.returncode not in harness.SUCCESS_OR_ERROR:
        category = "crash"
    elif bool(actual.returncode) != bool(expected.returncode):
        category = "false-reject" if actual.returncode else "false-accept"
    elif not actual.returncode:
        return "accepted"
    elif has_correct_location(mutant, actual.stderr, expected.stderr):
        return "rejected"
    else:
        category = "incorrect-location"
    llc_error = re.search(r"(?:error:|Bad machine code:|LLVM ERROR:).*", expected.stderr)
    comments = [
        f"runner {RELEASE_FLAG} {' '.join(flags)}",
        f"{mutant.mutator_name}, on line {mutant.line_number} after these comments",
        f"original: {mutant.old_line.strip()}",
        f"mutated: {mutant.new_line.strip()!r}",
        f"{LLC}: {llc_error[0] if llc_error else f'status {expected.returncode}'}",
        f"runner: {' '.join(actual.stderr.splitlines()[:2])}",
    ]
    (output_directory / f"{category}-{index}.mir").write_text("".join(f"# {comment}\n" for comment in comments) + mir)
    return category


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    parser.add_argument("--mutation-count", type=int, default=2000, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--min-agreement", type=float, default=97, metavar="PERCENT", help="default: %(default)s")
    arguments = parser.parse_args()
    cases = corpus.load_pass_cases("none", arguments.quick, arguments.llvm_tests)
    cases = harness.require_cases([case for case in cases if case.path.stat().st_size <= MAX_FILE_BYTES], "small files")
    rng = random.Random(arguments.seed)
    attempts = (generate_mutant(rng, rng.choice(cases)) for _ in range(100 * arguments.mutation_count))
    mutants = harness.require_cases(list(islice(filter(None, attempts), arguments.mutation_count)), "mutants")

    output_directory = corpus.reset_directory("input-mutations")
    classify_job = partial(classify_mutant, arguments.runner, output_directory)
    counts = Counter(harness.map_parallel(classify_job, enumerate(mutants)))
    rejected_count = counts["rejected"] + counts["incorrect-location"]
    agreement = 100 * (counts["accepted"] + rejected_count) / len(mutants)
    location_agreement = 100 * counts["rejected"] / max(1, rejected_count)
    print(
        f"{agreement:.2f}% of {len(mutants)} results match {LLC} ({counts['accepted']} accepted, {rejected_count} "
        f"rejected); {counts['false-reject']} false rejects, {counts['false-accept']} false accepts, "
        f"{counts['crash']} crashes\n"
        f"{location_agreement:.2f}% of the diagnostics have the correct location; mismatches in {output_directory}"
    )
    return min(agreement, location_agreement) >= arguments.min_agreement and not counts["crash"]


if __name__ == "__main__":
    harness.run_main(main)
