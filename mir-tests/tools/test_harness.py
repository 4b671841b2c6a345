#!/usr/bin/env python3
"""Tests that the scripts fail if they have no cases, or if a command fails unexpectedly. Requires no LLVM tools."""

import contextlib
import io
import sys
import tempfile
import unittest
from pathlib import Path

import corpus
import harness
from harness import ANY_STATUS, CheckError, measure_command, require_cases, run_command

PASS_NAME = "si-shrink-instructions"
CASE_DIRECTORIES = [f"quick-cases-{PASS_NAME}", "quick-cases-code-quality"]
MIR = """---
name: f
body: |
  bb.0:
    %0:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, $vcc, implicit $exec
    %1:vgpr_32 = V_ADD_U32_e32 6, %0, implicit $exec
    S_ENDPGM 0, implicit %1
...
"""
# The invocations that need only the cases in CASE_DIRECTORIES to reach the runner.
INVOCATIONS = [
    ["check_equiv.py", "llc-passes", PASS_NAME],
    ["check_equiv.py", "runner-passes", PASS_NAME],
    ["check_equiv.py", "mutations", PASS_NAME],
    ["check_peepholes.py", "errors"],
    ["check_peepholes.py", "speed"],
    ["code_quality.py", "--mir"],
    ["compare_with_llc.py", PASS_NAME],
    ["count_missed_optimizations.py"],
]


class HarnessTest(unittest.TestCase):
    def test_rejects_empty_cases(self) -> None:
        self.assertEqual(require_cases([1], "files"), [1])
        with self.assertRaisesRegex(CheckError, "^no files$"):
            require_cases([], "files")

    def test_reports_errors(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            self.assertTrue(harness.report_errors("check", [None], "cases pass"))
            self.assertFalse(harness.report_errors("check", [None, "details"], "cases pass"))
        self.assertIn("check: error: details\ncheck: 1 of 2 cases pass\n", output.getvalue())
        with self.assertRaisesRegex(CheckError, "^no cases"):
            harness.report_errors("check", [], "cases pass")

    def test_rejects_unexpected_status(self) -> None:
        command = ["sh", "-c", "echo details >&2; exit 3"]
        self.assertEqual(run_command(*command, allowed_statuses=[3]).returncode, 3)
        self.assertGreater(measure_command(command, allowed_statuses=[3], track_memory=True).peak_megabytes, 0)
        with self.assertRaisesRegex(CheckError, "status 3 .*\ndetails$"):
            run_command(*command, allowed_statuses=[0, 1])
        for track_memory in (False, True):
            with self.assertRaisesRegex(CheckError, "status 3 .*\ndetails$"):
                measure_command(command, track_memory=track_memory)

    def test_rejects_timeout(self) -> None:
        with self.assertRaisesRegex(CheckError, f"status {harness.TIMEOUT_STATUS}"):
            run_command("sleep", "60", timeout=0.05)
        with self.assertRaisesRegex(CheckError, f"status {harness.TIMEOUT_STATUS}"):
            measure_command(["sleep", "60"], timeout=0.05)

    def test_rejects_missing_program(self) -> None:
        with self.assertRaisesRegex(CheckError, "cannot run"):
            run_command("/nonexistent/runner", allowed_statuses=ANY_STATUS)


class ScriptTest(unittest.TestCase):
    def setUp(self) -> None:
        self.corpus_directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.release_directory = self.corpus_directory / corpus.CACHE_DIRECTORY.name
        for name in CASE_DIRECTORIES:
            (self.release_directory / name).mkdir(parents=True)

    def write_cases(self) -> None:
        contents = {"mir": MIR, "flags": "-mcpu=gfx900", "before": MIR.replace(" 6,", " 7,"), "after": MIR}
        for name in CASE_DIRECTORIES:
            for suffix, content in contents.items():
                (self.release_directory / name / f"libclc-0.gfx900.dag.{suffix}").write_text(content)

    def assert_scripts_fail(self, runner: str, output_pattern: str) -> None:
        for script, *arguments in INVOCATIONS:
            with self.subTest(script=script, arguments=arguments):
                command = [sys.executable, str(Path(__file__).with_name(script)), "--quick", f"--runner={runner}"]
                environment = ["env", f"CORPUS_DIR={self.corpus_directory}"]
                process = run_command(*environment, *command, *arguments, allowed_statuses=[1])
                self.assertNotIn("Traceback", process.stderr)
                self.assertRegex(process.stdout + process.stderr, output_pattern)

    def test_fails_on_empty_corpus(self) -> None:
        self.assert_scripts_fail("true", "error: no files match")

    def test_rejects_invalid_llc(self) -> None:
        for llc, message in [("/nonexistent/llc", "cannot run /nonexistent/llc"), ("true", "prints no LLVM version")]:
            script = Path(__file__).with_name("compare_with_llc.py")
            process = run_command("env", f"LLC={llc}", sys.executable, script, "none", allowed_statuses=[1])
            self.assertRegex(process.stderr, f"^error: .*{message}")

    def test_fails_on_runner_error(self) -> None:
        self.write_cases()
        self.assert_scripts_fail("false", "status 1|cannot parse the output|1 runner errors")


if __name__ == "__main__":
    unittest.main()
