#!/usr/bin/env python3
"""Runs every pass and command on worst-case input shapes, at full size and at one tenth of it.

  scale.py
  scale.py --shapes many-blocks --benchmarks peepholes equiv

Each row has the CPU time and peak memory at full size, and their ratios to those of the small input. Status 0 means
that no run failed and that no ratio exceeds --max-ratio.
"""

import argparse
import re
import tempfile
from functools import partial
from pathlib import Path

import harness
from harness import CheckError, Command, ResourceUsage, require_cases
from shapes import SHAPES

CPU_FLAG = "-mcpu=gfx1030"
# `equiv` exits with status 3 if a function runs out of fuel.
EQUIV_STATUSES = (0, 3)
# A longer run is not repeated.
MAX_REPEATED_SECONDS = 2


def get_pass_stage(name: str) -> str:
    """Returns the kind of MIR that the pass or pipeline `name` requires."""
    if name.endswith("abs-sat"):
        return "generic"
    return "allocated" if name in ("si-optimize-exec-masking", "machine-cp", "si-pre-emit-peephole") else "selected"


def get_shape_stage(shape: str) -> str:
    return "generic" if shape == "saturating-chain" else "allocated" if shape.startswith("allocated-") else "selected"


def list_passes(runner: Path, stage: str) -> list[str]:
    names = re.findall(r"^  (\S+)", harness.capture_stdout(runner, "-list-passes"), re.MULTILINE)
    return require_cases([name for name in names if get_pass_stage(name) == stage], "passes are listed")


def prepare_benchmarks(runner: Path, directory: Path, mir: str, stage: str) -> dict[str, Command]:
    """Writes `mir` and its legalized form to `directory`. Returns the runner's arguments for each benchmark."""
    raw, legal = directory / f"raw-{len(mir)}.mir", directory / f"legal-{len(mir)}.mir"
    raw.write_text(mir)
    legalizing_pass = "si-fix-sgpr-copies" if stage == "selected" else "none"
    harness.run_command(runner, CPU_FLAG, f"-passes={legalizing_pass}", raw, "-o", legal)
    benchmarks: dict[str, Command] = {
        name: [CPU_FLAG, f"-passes={name}", raw if name in ("none", "si-fix-sgpr-copies") else legal]
        for name in ["none", *list_passes(runner, stage)]
    }
    verified_passes = "si-fix-sgpr-copies,peepholes" if stage == "selected" else ",".join(list_passes(runner, stage))
    benchmarks["verify-semantics"] = [CPU_FLAG, f"-passes={verified_passes}", "-verify-semantics", raw]
    if stage == "selected":
        benchmarks["equiv"] = ["equiv", CPU_FLAG, raw, legal]
        benchmarks["stats"] = ["stats", CPU_FLAG, legal]
        benchmarks["explore"] = ["explore", CPU_FLAG, "-passes=si-fold-cndmask,si-fold-known-bits", legal]
    return benchmarks


def measure_fastest_run(arguments: argparse.Namespace, runner_arguments: Command) -> ResourceUsage:
    measure_run = partial(
        harness.measure_command,
        [arguments.runner, *runner_arguments],
        allowed_statuses=EQUIV_STATUSES if runner_arguments[0] == "equiv" else harness.SUCCESS,
        timeout=arguments.timeout,
        track_memory=True,
    )
    usages = [measure_run()]
    while len(usages) < arguments.round_count and usages[0].wall_seconds < MAX_REPEATED_SECONDS:
        usages.append(measure_run())
    return min(usages, key=lambda usage: usage.cpu_seconds)


def measure_shape(arguments: argparse.Namespace, shape: str, directory: Path) -> list[bool]:
    """Prints a row for each benchmark, and returns whether each passes."""
    directory.mkdir(parents=True, exist_ok=True)
    generate_mir, size = SHAPES[shape]
    by_size = [
        prepare_benchmarks(arguments.runner, directory, generate_mir(size // divisor), get_shape_stage(shape))
        for divisor in (10, 1)
    ]
    results = []
    for name in (name for name in by_size[0] if not arguments.benchmarks or name in arguments.benchmarks):
        try:
            small, large = (measure_fastest_run(arguments, benchmarks[name]) for benchmarks in by_size)
        except CheckError as error:
            print(f"{shape:18} {name:31} {error}", flush=True)
            results.append(False)
            continue
        time_ratio, memory_ratio = large.cpu_seconds / small.cpu_seconds, large.peak_megabytes / small.peak_megabytes
        results.append(max(time_ratio, memory_ratio) <= arguments.max_ratio)
        print(
            f"{shape:18} {name:31} {1000 * large.cpu_seconds:7.0f} ms {time_ratio:5.1f}x "
            f"{large.peak_megabytes:6.0f} MB {memory_ratio:5.1f}x{'' if results[-1] else ' exceeds --max-ratio'}",
            flush=True,
        )
    return results


def main() -> bool:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--benchmarks", nargs="+", metavar="NAME", help="passes and commands; default: all")
    parser.add_argument("--round-count", type=int, default=3, metavar="N", help="use the fastest of N runs; default: 3")
    parser.add_argument("--max-ratio", type=float, default=15, metavar="RATIO", help="default: %(default)s")
    parser.add_argument("--timeout", type=int, default=60, metavar="SECONDS", help="default: %(default)s")
    parser.add_argument("--output-directory", type=Path, metavar="DIR", help="save the inputs in DIR/SHAPE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        root = arguments.output_directory or Path(temp_directory)
        results = [result for shape in arguments.shapes for result in measure_shape(arguments, shape, root / shape)]
    return all(require_cases(results, "benchmarks match --benchmarks"))


if __name__ == "__main__":
    harness.run_main(main)
