#!/usr/bin/env python3
"""Compiles real kernels with llc alone and with the default `runner compile`, and compares the final code.

Instructions are counted in the assembly, excluding waits, no-ops and scheduling hints. These are static counts, not
timings. Status 0 means that the reduction reaches --min-reduction in the geometric mean and 1% in every row, that no
row grows in bytes, that at most 0.5% of the functions regress (more instructions or lower occupancy), and that no
function loses occupancy, uses more scratch memory, or has over 25% and over 2 more full memory waits.

--mir measures a pipeline by itself: it runs on cached MIR, and llc compiles the result. There is no fallback and no
replaced pass, so the last condition does not apply. --passes and --ablation imply --mir.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Container
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import corpus
import harness
from compilations import Compilation, describe_failure
from harness import ANY_STATUS, capture_stdout, run_command
from toolchain import LLC, RELEASE_FLAG

CPUS = ["gfx900", "gfx942", "gfx1030", "gfx1200"]
SELECTORS = {"dag": [], "gisel": ["-global-isel", "-global-isel-abort=0"]}
SPLICE_POINT = "si-shrink-instructions"
INSTRUCTION = re.compile(r"^\t(?!s_wait|s_nop|s_delay_alu|s_clause|s_code_end)[a-z]\w*_", re.MULTILINE)
FULL_WAIT = re.compile(r"^\ts_waitcnt .*(?:vm|lgkm)cnt\(0\)|^\ts_wait_(?:load|ds)cnt\w* 0x0$", re.MULTILINE)
FALLBACK_NOTE = re.compile(r"fallback: '.*' is compiled without")
MIN_ROW_REDUCTION = 0.01
MAX_REGRESSION_SHARE = 0.005
# The default of --min-reduction for each set of kernels.
MIN_REDUCTION_PERCENT = {"full": 6.0, "held-out": 6.0, "quick": 1.0}
HELD_OUT_HASHCAT = ["m00100_a3-optimized", "m01400_a0-optimized", "m10800_a1-optimized", "m06000_a3-optimized"]


class Metrics(NamedTuple):
    instruction_count: int
    byte_count: int
    # These two are 0 if llc does not report them as numbers.
    occupancy: int
    scratch_bytes: int
    # The number of waits for all outstanding loads of a kind.
    full_wait_count: int


class Comparison(NamedTuple):
    row: str
    function: str
    old: Metrics
    new: Metrics

    @property
    def is_improvement(self) -> bool:
        return self.new.instruction_count < self.old.instruction_count

    @property
    def is_regression(self) -> bool:
        return self.new.instruction_count > self.old.instruction_count or self.new.occupancy < self.old.occupancy

    @property
    def needs_fallback(self) -> bool:
        old_wait_count = self.old.full_wait_count
        return (
            self.new.occupancy < self.old.occupancy
            or self.new.scratch_bytes > self.old.scratch_bytes
            or self.new.full_wait_count > max(1.25 * old_wait_count, old_wait_count + 2)
        )

    def __str__(self) -> str:
        return f"{self.function}: {self.old} -> {self.new}"


def build_held_out_kernels(directory: Path) -> None:
    """Builds kernels that no rule was derived from: libclc's four-element built-ins, and other hashcat kernels."""
    corpus.build_libclc(directory, stride=2, name_pattern=r"^(?!.*(load|store|atom|shuffle|async)).*Dv4_")
    corpus.build_hashcat(directory, HELD_OUT_HASHCAT)


def list_modules(kernel_set: str) -> list[Path]:
    if kernel_set == "held-out":
        return corpus.list_cached_modules("kernels-held-out", build_held_out_kernels)
    return corpus.list_kernel_modules(kernel_set == "quick")


def choose_cpu(module: Path, selector: str) -> str:
    return corpus.choose_by_hash(CPUS, module.name + selector)


def list_cases(kernel_set: str) -> list[Path]:
    """Returns MODULE.CPU.SELECTOR.mir files: each module with both selectors, stopped at SPLICE_POINT."""

    def build_cases(directory: Path) -> None:
        harness.map_parallel(lambda job: build_case(directory, *job), product(list_modules(kernel_set), SELECTORS))

    name = "cases-code-quality" if kernel_set == "full" else f"{kernel_set}-cases-code-quality"
    return corpus.list_files(corpus.get_cached_directory(name, build_cases), "*.mir")


def build_case(directory: Path, module: Path, selector: str) -> None:
    """Writes the MIR at SPLICE_POINT and the baseline assembly, unless llc fails on `module`."""
    cpu = choose_cpu(module, selector)
    flags = [f"-mcpu={cpu}", *SELECTORS[selector], f"-stop-before={SPLICE_POINT}"]
    mir = run_command(LLC, *flags, module, "-o", "-", allowed_statuses=ANY_STATUS)
    if not mir.returncode and not (assembly := run_backend(mir.stdout, cpu, selector, ANY_STATUS)).returncode:
        (directory / f"{module.stem}.{cpu}.{selector}.mir").write_text(mir.stdout)
        (directory / f"{module.stem}.{cpu}.{selector}.s").write_text(assembly.stdout)


def run_backend(mir: str, cpu: str, selector: str, allowed_statuses: Container[int]) -> harness.Process:
    """Runs llc on `mir` from SPLICE_POINT to assembly."""
    command = [LLC, f"-mcpu={cpu}", *SELECTORS[selector], "-x=mir", f"-start-before={SPLICE_POINT}", "-o", "-"]
    return run_command(*command, input=corpus.make_llc_readable(mir), allowed_statuses=allowed_statuses, timeout=600)


def parse_metrics(assembly: str) -> dict[str, Metrics]:
    def parse_number(pattern: str, code: str) -> int:
        return int(match[1]) if (match := re.search(pattern, code, re.MULTILINE)) else 0

    return {
        name: Metrics(
            len(INSTRUCTION.findall(code)),
            parse_number(r"codeLenInByte >?= (\d+)", code),
            parse_number(r"; Occupancy: (\d+)$", code),
            parse_number(r"; ScratchSize: (\d+)$", code),
            len(FULL_WAIT.findall(code)),
        )
        for name, code in corpus.split_assembly(assembly).items()
    }


def compute_final_metrics(case: Path, mir: str) -> dict[str, Metrics]:
    """Returns the metrics of the final code of `mir`. They are cached, because llc dominates the run time."""
    _, cpu, selector = case.stem.rsplit(".", 2)
    digest = hashlib.sha256(mir.encode()).hexdigest()[:16]
    cache_file = corpus.CACHE_DIRECTORY / "final-metrics" / f"{case.stem}.{digest}.json"
    if not cache_file.exists():
        try:
            metrics = parse_metrics(run_backend(mir, cpu, selector, harness.SUCCESS).stdout)
        except harness.CheckError as error:
            raise harness.CheckError(f"{LLC} rejected the runner's output for {case}: {error}") from error
        cache_file.parent.mkdir(exist_ok=True)
        cache_file.with_suffix(".partial").write_text(json.dumps(metrics))
        cache_file.with_suffix(".partial").rename(cache_file)
    return {name: Metrics(*values) for name, values in json.loads(cache_file.read_text()).items()}


def pair_functions(case_name: str, old: dict[str, Metrics], new: dict[str, Metrics]) -> list[Comparison]:
    """`case_name` is MODULE.CPU.SELECTOR."""
    if missing_names := old.keys() - new.keys():
        raise harness.CheckError(f"function '{min(missing_names)}' is missing from the runner's output for {case_name}")
    row = f"{case_name.split('-')[0]} {case_name.split('.')[-1]}"
    return [Comparison(row, f"{name} in {case_name}", old[name], new[name]) for name in old]


def compare_cases(runner: Path, flags: list[str], cases: list[Path]) -> list[Comparison]:
    """Runs the runner with `flags` on each MIR case, and compiles the result with llc."""

    def compare_case(case: Path) -> list[Comparison]:
        _, cpu, _ = case.stem.rsplit(".", 2)
        mir = capture_stdout(runner, RELEASE_FLAG, f"-mcpu={cpu}", *flags, "-o", "-", case, timeout=1200)
        new = compute_final_metrics(case, mir)
        return pair_functions(case.stem, parse_metrics(case.with_suffix(".s").read_text()), new)

    by_case = harness.map_parallel(compare_case, cases)
    return harness.require_cases([item for items in by_case for item in items], "functions to compare")


def compare_modules(runner: Path, flags: list[str], modules: list[Path]) -> tuple[list[Comparison], int]:
    """Runs `runner compile` on each module that llc compiles. Also returns the number of fallbacks."""

    def compare_module(module: Path, selector: str) -> tuple[list[Comparison], int]:
        cpu = choose_cpu(module, selector)
        compilation = Compilation(module, (f"-mcpu={cpu}", *SELECTORS[selector]))
        if (old := compilation.run_llc()).returncode:
            return [], 0
        if (new := compilation.run_runner(runner, "-stats", *flags)).returncode:
            raise harness.CheckError(describe_failure(new))
        pairs = pair_functions(f"{module.stem}.{cpu}.{selector}", parse_metrics(old.stdout), parse_metrics(new.stdout))
        return pairs, len(FALLBACK_NOTE.findall(new.stderr))

    results = harness.map_parallel(lambda job: compare_module(*job), product(modules, SELECTORS))
    comparisons = harness.require_cases([item for items, _ in results for item in items], "functions to compare")
    return comparisons, sum(fallback_count for _, fallback_count in results)


def group_by_row(comparisons: list[Comparison]) -> dict[str, list[Comparison]]:
    rows = defaultdict(list)
    for comparison in comparisons:
        rows[comparison.row].append(comparison)
    return dict(sorted(rows.items()))


def count_instructions(row: list[Comparison]) -> tuple[int, int]:
    """Returns the old and the new instruction count."""
    return sum(item.old.instruction_count for item in row), sum(item.new.instruction_count for item in row)


def compute_ratio(row: list[Comparison]) -> float:
    old_count, new_count = count_instructions(row)
    return new_count / old_count


def compute_reduction_percent(comparisons: list[Comparison]) -> float:
    return 100 * (1 - geometric_mean(map(compute_ratio, group_by_row(comparisons).values())))


def print_table_header(*titles: str) -> None:
    print(f"| {' | '.join(titles)} |\n" + "| --- " * len(titles) + "|")


def report_comparisons(comparisons: list[Comparison], min_reduction: float) -> bool:
    """Prints the table. Returns true if it meets all thresholds."""
    passed = True
    print_table_header("Kernels", "Functions", LLC, "With the passes", "Instructions", "Bytes", "Improved", "Regressed")
    for title, row in group_by_row(comparisons).items():
        old_count, new_count = count_instructions(row)
        byte_growth = sum(item.new.byte_count for item in row) / sum(item.old.byte_count for item in row) - 1
        print(
            f"| {title} | {len(row):,} | {old_count:,} | {new_count:,} | {new_count / old_count - 1:+.2%} "
            f"| {byte_growth:+.2%} | {sum(item.is_improvement for item in row):,} "
            f"| {sum(item.is_regression for item in row)} |"
        )
        passed &= compute_ratio(row) <= 1 - MIN_ROW_REDUCTION and byte_growth <= 0
    reduction = compute_reduction_percent(comparisons)
    regression_count = sum(item.is_regression for item in comparisons)
    print(
        f"{reduction:.2f}% fewer instructions (geometric mean); "
        f"{regression_count} of {len(comparisons):,} functions regressed"
    )
    return passed and reduction >= min_reduction and regression_count <= MAX_REGRESSION_SHARE * len(comparisons)


def report_fallbacks(comparisons: list[Comparison], fallback_count: int) -> bool:
    """Returns true if no function is worse by a metric that the fallback protects."""
    worse = [comparison for comparison in comparisons if comparison.needs_fallback]
    for comparison in worse:
        print(f"error: {comparison}")
    print(f"{fallback_count} functions fell back; {len(worse)} are worse in occupancy, scratch memory or full waits")
    return not worse


def report_ablation(runner: Path, pipeline: str, cases: list[Path], baseline: list[Comparison]) -> None:
    """Prints how many percentage points of the reduction are lost when each pass is omitted."""
    pass_list = capture_stdout(runner, "--list-passes")
    definition = re.search(rf"^ +{re.escape(pipeline)} .*\n += (.*)", pass_list, re.MULTILINE)
    expanded, baseline_rows = definition[1] if definition else pipeline, group_by_row(baseline)
    print()
    print_table_header("Omitted pass", "All", *baseline_rows)
    for name in harness.require_cases(dict.fromkeys(re.findall(r"si-[\w-]+", expanded)), f"passes in {pipeline}"):
        comparisons = compare_cases(runner, ["-passes=" + re.sub(rf"{name}(?![\w-])", "none", expanded)], cases)
        losses = [compute_reduction_percent(baseline) - compute_reduction_percent(comparisons)]
        for title, row in group_by_row(comparisons).items():
            losses.append(100 * (compute_ratio(row) - compute_ratio(baseline_rows[title])))
        print(f"| `{name}` | {' | '.join(f'{loss:z.2f}' for loss in losses)} |", flush=True)


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    parser.add_argument("--mir", action="store_true", help="run the passes on cached MIR, not in `runner compile`")
    parser.add_argument("--passes", help="the pipeline for --mir; default: peepholes")
    parser.add_argument("--min-reduction", type=float, metavar="PERCENT", help=f"default: {MIN_REDUCTION_PERCENT}")
    parser.add_argument("--held-out", action="store_true", help="use kernels that no rule was derived from")
    parser.add_argument("--verify", action="store_true", help="run the verifier and the interpreter after each pass")
    parser.add_argument("--list-regressions", action="store_true", help="list the functions that regress")
    parser.add_argument("--ablation", action="store_true", help="also measure with each pass omitted")
    arguments = parser.parse_args()

    kernel_set = "quick" if arguments.quick else "held-out" if arguments.held_out else "full"
    uses_mir, pipeline = arguments.mir or arguments.passes or arguments.ablation, arguments.passes or "peepholes"
    verify_flags = ["-verify-machineinstrs", "-verify-semantics"] if arguments.verify else []
    if uses_mir:
        comparisons = compare_cases(arguments.runner, [f"-passes={pipeline}", *verify_flags], list_cases(kernel_set))
    else:
        comparisons, fallback_count = compare_modules(arguments.runner, verify_flags, list_modules(kernel_set))
    for comparison in comparisons:
        if arguments.list_regressions and comparison.is_regression:
            print(comparison)
    min_reduction = MIN_REDUCTION_PERCENT[kernel_set] if arguments.min_reduction is None else arguments.min_reduction
    passed = report_comparisons(comparisons, min_reduction)
    if not uses_mir:
        passed &= report_fallbacks(comparisons, fallback_count)
    if arguments.ablation:
        report_ablation(arguments.runner, pipeline, list_cases(kernel_set), comparisons)
    return passed


if __name__ == "__main__":
    harness.run_main(main)
