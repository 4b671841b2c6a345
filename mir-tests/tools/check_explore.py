#!/usr/bin/env python3
"""Checks `runner explore` on real kernels, each about 1 MB of MIR.

  html-report  the HTML report renders correctly in Chromium, and escapes function names
  enumeration  the cost of each order of six passes equals that of a separate run; with --quick, on a sample of orders
  speed        all 720 orders take less time than ten runs of three of these passes in llc
  llc-ssa      1,000 orders of llc-ssa take less time than 30 runs of it in llc
  ir-input     a .ll and a .bc file give the same results as the MIR that llc lowers them to

By default all checks run. Status 0 means that all pass. `html-report` requires `apt-get install chromium`.
"""

import argparse
import html
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import corpus
import harness
from harness import capture_stdout
from toolchain import LLC

LLC_PASSES = "si-fold-operands,machine-cse,dead-mi-elimination"
PASSES = f"{LLC_PASSES},si-shrink-instructions,si-fold-cndmask,si-minimize-scc"
MODULES = {"darktable-demosaic_vng": "gfx1030", "hashcat-m00000_a3-optimized": "gfx900", "libclc-5": "gfx942"}
QUICK_MODULES = {"libclc-13": "gfx1030"}
DEFAULT_STAGE = "si-fold-operands"
MAX_TIME_RATIO = 10
MAX_LLC_SSA_TIME_RATIO = 30
NAME_WITH_MARKUP = "<img src=x onerror=alert(1)>&amp;"
# Appended to the report, which has no script. Stores properties of the rendered DOM in an attribute of the body.
PROBE_SCRIPT = """<script>addEventListener("load", () => {
  const findAll = selector => [...document.querySelectorAll(selector)];
  const isVisible = element => element.checkVisibility() && element.getBoundingClientRect().height > 0;
  const diff = findAll("details").at(-1), wasOpen = isVisible(diff.querySelector("pre"));
  diff.querySelector("summary").click();
  document.body.dataset.probe = JSON.stringify({
    best_order: findAll(".orders code")[0].textContent,
    histogram_total: findAll("svg rect").filter(isVisible)
      .reduce((sum, rect) => sum + parseInt(rect.textContent), 0),
    matrix_cell_count: findAll(".matrix")[0].querySelectorAll("td").length,
    is_matrix_colored: findAll(".matrix .good")
      .some(cell => getComputedStyle(cell).backgroundColor != "rgba(0, 0, 0, 0)"),
    can_toggle_diff: isVisible(diff.querySelector("pre")) != wasOpen,
    has_changed_lines: findAll("pre .added").length > 0 && findAll("pre .removed").length > 0,
    function_names: findAll("summary code").map(name => name.textContent).sort(),
    external_reference_count: findAll("img, iframe, script[src], link:not([href^='data:'])").length,
    fits_viewport: document.documentElement.scrollWidth <= innerWidth,
  });
});</script>"""


def build_mir_files(quick: bool, directory: Path, stage: str = DEFAULT_STAGE) -> list[Path]:
    modules, files = {module.stem: module for module in corpus.list_kernel_modules(quick)}, []
    for name, cpu in (QUICK_MODULES if quick else MODULES).items():
        mir = capture_stdout(LLC, f"-mcpu={cpu}", f"-stop-before={stage}", modules[name], "-o", "-")
        files.append(directory / f"{name}.mir")
        files[-1].write_text(corpus.make_llc_readable(mir))
    return files


def run_explore(runner: Path, *arguments: str | Path, input: str = "") -> Any:  # noqa: ANN401
    output = capture_stdout(runner, "explore", "--json=-", *arguments, input=input, timeout=900)
    return json.loads(harness.require_cases(output, "JSON output from `runner explore`"))


def run_chromium(file: Path, width: int, action_flag: str) -> str:
    program = shutil.which("chromium") or shutil.which("chromium-browser") or "chromium"
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", f"--window-size={width},2000"]
    # Chromium does not start as root with its sandbox.
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        return capture_stdout(program, *flags, f"--user-data-dir={profile}", action_flag, file.as_uri())


def check_html_report(arguments: argparse.Namespace, directory: Path) -> bool:
    example = directory / f"{NAME_WITH_MARKUP}.mir"
    report, instrumented_report = directory / "report.html", directory / "instrumented.html"
    mir = (corpus.TEST_DIRECTORY / "examples/ordering.mir").read_text()
    example.write_text(mir.replace("name: twin_sums", f"name: '{NAME_WITH_MARKUP}'"))
    passes = "-passes=machine-cse,si-fold-operands,si-fold-cndmask,dead-mi-elimination"
    results = run_explore(arguments.runner, passes, "--html", report, example)
    instrumented_report.write_text(report.read_text().replace("</body>", f"{PROBE_SCRIPT}</body>"))
    expected = {
        "best_order": f"-passes={results['best']['passes']}",
        "histogram_total": 24,
        "matrix_cell_count": 16,
        "is_matrix_colored": True,
        "can_toggle_diff": True,
        "has_changed_lines": True,
        "function_names": [NAME_WITH_MARKUP, "twin_selects"],
        "external_reference_count": 0,
        "fits_viewport": True,
    }
    passed = True
    for width in [1200, 500]:
        attribute = re.search(r'data-probe="([^"]*)"', run_chromium(instrumented_report, width, "--dump-dom"))
        actual = json.loads(html.unescape(attribute[1])) if attribute else {}
        mismatches = {key: actual.get(key) for key, value in expected.items() if actual.get(key) != value}
        print(f"html-report: width {width}: {f'unexpected values {mismatches}' if mismatches else 'passed'}")
        passed &= not mismatches
    if arguments.screenshot:
        run_chromium(report, 1200, f"--screenshot={arguments.screenshot.resolve()}")
    return passed


def check_enumeration(arguments: argparse.Namespace, directory: Path) -> bool:
    def check_file(file: Path) -> bool:
        def compute_cost(passes: str) -> int:
            mir = capture_stdout(arguments.runner, f"-passes={passes}", file)
            return int(run_explore(arguments.runner, "--compare=none", "-", input=mir)["input_cost"])

        results = run_explore(arguments.runner, f"-passes={PASSES}", file)
        orders = harness.require_cases(results["orders"][:: 12 if arguments.quick else 1], "orders were reported")
        costs = harness.map_parallel(compute_cost, [order["passes"] for order in orders])
        match_count = sum(cost == order["cost"] for cost, order in zip(costs, orders, strict=True))
        print(
            f"enumeration: {file.name}: {match_count} of {len(orders)} costs match a separate run, from {min(costs)} "
            f"to {max(costs)}; the best order costs {results['best']['cost']}"
        )
        return bool(results["tried"] == 720 and match_count == len(orders) and results["best"]["cost"] == min(costs))

    file_results = [check_file(file) for file in build_mir_files(arguments.quick, directory)]
    return all(file_results)


def compare_speed(
    arguments: argparse.Namespace,
    directory: Path,
    llc_flag: str,
    explore_flags: list[str],
    order_count: int,
    stage: str = DEFAULT_STAGE,
) -> float:
    """Returns the highest ratio of the time of `runner explore` to that of llc."""
    ratios = []
    for file in build_mir_files(arguments.quick, directory, stage):
        llc_command: harness.Command = [LLC, llc_flag, "-o", "-", file]
        explore_command = [arguments.runner, "explore", *explore_flags, file]
        if (tried_count := run_explore(arguments.runner, *explore_flags, file)["tried"]) != order_count:
            raise harness.CheckError(f"explore evaluated {tried_count} orders on {file.name}, not {order_count}")
        all_usages = harness.measure_rounds([llc_command, explore_command], 5)
        llc_seconds, explore_seconds = (median(usage.wall_seconds for usage in usages) for usages in all_usages)
        usage = harness.measure_command(explore_command, track_memory=True)
        ratios.append(explore_seconds / llc_seconds)
        print(
            f"{file.name}, {file.stat().st_size // 1000} kB: {order_count} orders take {1000 * explore_seconds:.0f} ms "
            f"({1000 * usage.cpu_seconds:.0f} ms of CPU time, {usage.peak_megabytes:.0f} MB), "
            f"or {ratios[-1]:.1f} runs of {LLC} at {1000 * llc_seconds:.0f} ms"
        )
    return max(ratios)


def check_speed(arguments: argparse.Namespace, directory: Path) -> bool:
    return compare_speed(arguments, directory, f"-run-pass={LLC_PASSES}", [f"-passes={PASSES}"], 720) < MAX_TIME_RATIO


def check_llc_ssa_speed(arguments: argparse.Namespace, directory: Path) -> bool:
    flags = ["-passes=llc-ssa", "--max-orders=1000", "--budget=1h"]
    ratio = compare_speed(
        arguments, directory, corpus.format_run_pass_flag("llc-ssa"), flags, 1000, "dead-mi-elimination"
    )
    return ratio < MAX_LLC_SSA_TIME_RATIO


def check_ir_input(arguments: argparse.Namespace, directory: Path) -> bool:
    def summarize_search(file: Path, cpu: str) -> object:
        results = run_explore(arguments.runner, f"-mcpu={cpu}", "-passes=llc-ssa,peepholes", "--max-orders=20", file)
        return results["input_cost"], results["orders"]

    passed = True
    for (name, cpu), mir_file in zip(
        QUICK_MODULES.items(), build_mir_files(True, directory, "dead-mi-elimination"), strict=True
    ):
        module, bitcode = (
            next(path for path in corpus.list_kernel_modules(True) if path.stem == name),
            directory / f"{name}.bc",
        )
        harness.run_command("llvm-as-22", module, "-o", bitcode)
        expected = summarize_search(mir_file, cpu)
        for file in (module, bitcode):
            is_equal = summarize_search(file, cpu) == expected
            print(f"ir-input: {file.name}: {'passed' if is_equal else f'differs from {mir_file.name}'}")
            passed &= is_equal
    return passed


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    parser.add_argument("--screenshot", type=Path, metavar="PNG", help="save a screenshot in `html-report`")
    checks: dict[str, harness.Check] = {
        "html-report": check_html_report,
        "enumeration": check_enumeration,
        "speed": check_speed,
        "llc-ssa": check_llc_ssa_speed,
        "ir-input": check_ir_input,
    }
    return harness.run_named_checks(parser, checks, list(checks))


if __name__ == "__main__":
    harness.run_main(main)
