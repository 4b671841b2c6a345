#!/usr/bin/env python3
"""Tests that check_encodings.py and check_results.py detect miscompilations and attribute them to the correct compiler.

$RUNNER names the runner; the default is the release build.
"""

import os
import re
import tempfile
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import harness
import host
import random_ir
from check_encodings import check_encodings
from check_results import check_results
from final_code import Check, Errors, ModuleResult, Runner, Target, check_module, list_failures

RUNNER = Path(os.environ.get("RUNNER", harness.DEFAULT_RUNNER))
TARGET = Target("gfx803", uses_global_isel=False)


def define_function(name: str, instruction: str) -> str:
    return f"""define amdgpu_cs {random_ir.RESULT_TYPE} @{name}({random_ir.PARAMETERS}) {{
  %dword = {instruction}
  %number = bitcast i32 %dword to float
  %result = insertelement {random_ir.RESULT_TYPE} zeroinitializer, float %number, i32 0
  ret {random_ir.RESULT_TYPE} %result
}}
"""


FUNCTIONS = {"f0": define_function("f0", "and i32 %v0, %v1"), "f1": define_function("f1", "xor i32 %v0, %v1")}


@dataclass(frozen=True)
class MutatingRunner(Runner):
    """Applies `mutate_text` to the IR before it emits an object file, and to its other outputs."""

    mutate_text: Callable[[str], str]

    def emit_code(self, target: Target, source: Path, filetype: str, output: Path) -> None:
        if filetype == "obj":
            source.write_text(self.mutate_text(source.read_text()))
        super().emit_code(target, source, filetype, output)
        if filetype == "asm":
            output.write_text(self.mutate_text(output.read_text()))

    def emit_final_mir(self, target: Target, source: Path, output: Path) -> None:
        super().emit_final_mir(target, source, output)
        output.write_text(self.mutate_text(output.read_text()))


def run_check(check: Check, pattern: str = "^$", replacement: str = "") -> ModuleResult:
    runner = MutatingRunner(RUNNER, partial(re.sub, pattern, replacement))
    with tempfile.TemporaryDirectory() as directory:
        return check_module(check, runner, TARGET, FUNCTIONS, Path(directory))


class FinalCodeTest(unittest.TestCase):
    def assert_error_in_f1(self, result: ModuleResult, message: str) -> None:
        self.assertEqual((list(result.runner_errors), result.llc_errors), (["f1"], {}))
        self.assertIn(message, list_failures([result])[0])

    def test_detects_invalid_encodings(self) -> None:
        self.assertEqual(run_check(check_encodings), ModuleResult(TARGET, 2))
        self.assert_error_in_f1(run_check(check_encodings, "v_xor_b32", "v_xnor_b32"), "not supported")
        self.assert_error_in_f1(run_check(check_encodings, "= xor", "= or"), "the object file has 'v_or_b32")

    def test_detects_miscompiled_results(self) -> None:
        check = partial(check_results, RUNNER, host.Reference(FUNCTIONS, 0))
        self.assertEqual(run_check(check), ModuleResult(TARGET, 2))
        self.assert_error_in_f1(run_check(check, "V_XOR_B32", "V_OR_B32"), "expected")
        self.assert_error_in_f1(run_check(check, "V_XOR_B32", "V_XNOR_B32"), "does not support V_XNOR_B32")
        self.assert_error_in_f1(run_check(check, "V_XOR_B32", "V_INVALID"), "V_INVALID")

    def test_reports_error_shared_with_llc_as_undecided(self) -> None:
        def reject_xor(_compiler: object, _target: Target, source: Path) -> Errors:
            if "xor" in source.read_text():
                raise harness.CheckError("rejected")
            return {}

        result = run_check(reject_xor)
        self.assertEqual(result, ModuleResult(TARGET, 2, {}, {"f1": "rejected"}))
        self.assertEqual(list_failures([result]), [f"{TARGET}: 1 of 2 functions are undecided"])
        self.assertEqual(list_failures([result, ModuleResult(TARGET, 50)]), [])

    def test_limits_unselectable_functions(self) -> None:
        self.assertEqual(list_failures([ModuleResult(TARGET, 2, unselectable_count=2)]), [])
        (failure,) = list_failures([ModuleResult(TARGET, 1, unselectable_count=3)])
        self.assertIn("cannot select 3 of 4 functions", failure)

    def test_rejects_empty_sample(self) -> None:
        with self.assertRaisesRegex(harness.CheckError, "no functions"):
            list_failures([])


if __name__ == "__main__":
    unittest.main()
