#!/usr/bin/env python3
"""Checks the interpreter's ALU semantics against the pseudocode in AMD's instruction set manuals.

Each opcode that `runner exec` models runs on edge and random operands, and every bit of its results must equal the
pseudocode's. pseudocode_exclusions.py lists the exceptions. See docs/pseudocode.md.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import harness
from pseudocode_cases import Case, generate_case
from pseudocode_evaluator import Evaluator
from pseudocode_exclusions import BORROWED_CALLEES, BORROWED_MNEMONICS, DEVIATIONS, OPCODE_EXCLUSIONS, Deviation
from pseudocode_mismatches import Mismatch, find_mismatches
from pseudocode_opcodes import TARGETS, Opcode, Target
from pseudocode_reference import compute_expectation
from pseudocode_runner import find_mnemonics, find_modeled_opcodes, run_cases
from pseudocode_source import read_pseudocode

# A round runs a vector opcode once, with different operands in each lane, and a scalar opcode this many times.
SCALAR_CASES_PER_ROUND = 12
FULL_ROUND_COUNT = 16


@dataclass
class Report:
    # The first error of each opcode, by target and opcode name.
    errors: dict[tuple[Target, str], str] = field(default_factory=dict)
    # The names of the opcodes that each pattern of OPCODE_EXCLUSIONS matches.
    excluded_opcodes: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    deviation_counts: Counter[Deviation] = field(default_factory=Counter)
    sample_count: int = 0

    def add_error(self, target: Target, opcode: Opcode, message: str) -> None:
        self.errors.setdefault((target, opcode.name), f"{target}: {message}")


def is_known_deviation(mismatch: Mismatch, report: Report) -> bool:
    """Returns true if DEVIATIONS allow every differing bit of `mismatch`, and counts those that allow any."""
    remaining_bits = mismatch.get_differing_bits()
    for deviation in DEVIATIONS:
        if remaining_bits and deviation.applies_to_mismatch(mismatch):
            allowed_bits = deviation.get_allowed_bits(mismatch)
            report.deviation_counts[deviation] += bool(allowed_bits & remaining_bits)
            remaining_bits &= ~allowed_bits
    return not remaining_bits


def select_opcodes(runner: Path, target: Target, name_pattern: str, report: Report) -> dict[Opcode, list[str]]:
    """Returns the mnemonics of the opcodes to compare. Every other modeled opcode must have an exclusion."""
    modeled_opcodes, rejected_opcodes = find_modeled_opcodes(runner, target)
    encoded_opcodes = [opcode for opcode in modeled_opcodes if opcode.has_encoding]
    mnemonics = {opcode.name: names for opcode, names in find_mnemonics(target, encoded_opcodes).items()}
    known_mnemonics = {*read_pseudocode(target.manual), *BORROWED_MNEMONICS}
    selected = {}
    for opcode in modeled_opcodes + rejected_opcodes:
        if not re.search(name_pattern, opcode.name):
            continue
        # A `_term` opcode is its base opcode, marked as a terminator.
        names = mnemonics.get(opcode.name.removesuffix("_term"), [])
        # A VOPD component without its own pseudocode has that of the single instruction.
        names = [name if name in known_mnemonics else name.replace("V_DUAL_", "V_") for name in names]
        if pattern := next(filter(None, (entry.find_pattern(target, opcode) for entry in OPCODE_EXCLUSIONS)), None):
            report.excluded_opcodes[pattern].add(opcode.name)
        elif opcode in rejected_opcodes:
            report.add_error(target, opcode, f"the verifier rejects the test case for {opcode.name}")
        elif names and known_mnemonics.issuperset(names):
            selected[opcode] = names
        else:
            report.add_error(target, opcode, f"{opcode.name} is modeled, but has neither pseudocode nor an exclusion")
    return selected


def generate_cases(
    target: Target, mnemonics: Mapping[Opcode, Sequence[str]], texts: Mapping[str, str], seed: int, round_count: int
) -> Iterator[Case]:
    for opcode, names in mnemonics.items():
        # The cases of an opcode do not depend on which other opcodes are selected.
        random = Random(f"{seed} {target} {opcode.name}")
        for _ in range(round_count * (1 if "Valu" in opcode.flags else SCALAR_CASES_PER_ROUND)):
            yield generate_case(opcode, target, random, [texts[name] for name in names])


def check_target(target: Target, arguments: argparse.Namespace, report: Report) -> None:
    borrowed_texts = {
        name: text
        for name, text in read_pseudocode("rdna4").items()
        if name in BORROWED_MNEMONICS or re.match(BORROWED_CALLEES, name)
    }
    evaluator = Evaluator(borrowed_texts | read_pseudocode(target.manual))
    mnemonics = select_opcodes(arguments.runner, target, arguments.opcode, report)
    cases = generate_cases(target, mnemonics, evaluator.texts, arguments.seed, arguments.round_count)
    sample_counts = Counter[Opcode]()
    for case, outputs in run_cases(arguments.runner, target, cases):
        expectation = compute_expectation(evaluator, mnemonics[case.opcode], case)
        sample_counts[case.opcode] += len(expectation.sources)
        for mismatch in find_mismatches(case, mnemonics[case.opcode], expectation, outputs):
            if not is_known_deviation(mismatch, report):
                report.add_error(target, case.opcode, str(mismatch))
    for opcode in mnemonics:
        if not sample_counts[opcode]:
            report.add_error(target, opcode, f"{opcode.name} has no samples")
    report.sample_count += sample_counts.total()
    instruction_count = len({name.replace("V_DUAL_", "V_") for names in mnemonics.values() for name in names})
    print(f"{target}: {len(mnemonics)} opcodes of {instruction_count} instructions, {sample_counts.total()} samples")


def print_exclusions(report: Report, is_verbose: bool) -> None:
    for exclusion in OPCODE_EXCLUSIONS:
        names = sorted(name for pattern in exclusion.patterns for name in report.excluded_opcodes[pattern])
        print(f"excluded, {len(names)} opcodes: {exclusion.reason}")
        if is_verbose:
            print(" ", *names)
    for deviation in DEVIATIONS:
        print(f"deviation, {report.deviation_counts[deviation]} samples: {deviation.pattern}: {deviation.reason}")


def find_stale_exclusions(report: Report) -> list[str]:
    patterns = [pattern for exclusion in OPCODE_EXCLUSIONS for pattern in exclusion.patterns]
    return [
        *(f"the exclusion {pattern} matches no opcode" for pattern in patterns if not report.excluded_opcodes[pattern]),
        *(
            f"no sample has the deviation '{entry.reason}'"
            for entry in DEVIATIONS
            if not report.deviation_counts[entry]
        ),
    ]


def main() -> bool:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--round-count", type=int, default=FULL_ROUND_COUNT, metavar="N", help="default: %(default)s")
    parser.add_argument("--quick", action="store_const", const=1, dest="round_count", help="run one round")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--opcode", default="", metavar="REGEX", help="check only the opcodes whose names match")
    parser.add_argument("--verbose", action="store_true", help="list the excluded opcodes")
    arguments = parser.parse_args()
    report = Report()
    for target in TARGETS:
        check_target(target, arguments, report)
    harness.require_cases(range(report.sample_count), "samples")
    print_exclusions(report, arguments.verbose)
    errors = [*report.errors.values(), *([] if arguments.opcode else find_stale_exclusions(report))]
    for message in errors:
        print(f"error: {message}")
    print(f"{report.sample_count} samples, {len(errors)} errors")
    return not errors


if __name__ == "__main__":
    harness.run_main(main)
