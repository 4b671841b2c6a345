#!/usr/bin/env python3
"""Tests the pseudocode evaluator on snippets written for this file, and that check_pseudocode.py can fail.

$RUNNER names the runner; the default is the release build.
"""

import argparse
import contextlib
import io
import math
import os
import struct
import unittest
from pathlib import Path
from random import Random
from unittest import mock

import check_pseudocode
import harness
from check_pseudocode import Report, check_target, find_stale_exclusions
from pseudocode_evaluator import Evaluator, Variables
from pseudocode_exclusions import DEVIATIONS, OPCODE_EXCLUSIONS
from pseudocode_numbers import Integer, Rounding, get_bits
from pseudocode_opcodes import TARGETS
from pseudocode_operands import generate_operands
from pseudocode_parser import PseudocodeError
from pseudocode_source import read_pseudocode

RUNNER = Path(os.environ.get("RUNNER", harness.DEFAULT_RUNNER))
TARGET = TARGETS[0]


def evaluate_snippet(text: str, rounding: Rounding = Rounding.NEAREST_EVEN, **inputs: int) -> int:
    """Returns the bits of the variable `out` after running `text`."""
    variables: Variables = {name: Integer(value, 64) for name, value in inputs.items()}
    variables["ROUND_MODE"] = Integer(rounding, 2)
    Evaluator({"TEST": text, "V_TWICE_U16": "D0.u16 = S0.u16 * 16'2U"}).run_instruction("TEST", variables)
    return get_bits(variables["out"], rounding)


class EvaluatorTest(unittest.TestCase):
    def test_integers_wrap_at_the_wider_operand(self) -> None:
        self.assertEqual(evaluate_snippet("out = x.u8 + x.u8", x=0x1F0), 0xE0)
        self.assertEqual(evaluate_snippet("out = x.u8 + x.u16", x=0x1F0), 0x2E0)
        self.assertEqual(evaluate_snippet("out = 16'I(x.i8) >> 4U", x=0x80), 0xFFF8)
        self.assertEqual(evaluate_snippet("out = x.u8 >> 4U", x=0x80), 0x08)

    def test_precedence(self) -> None:
        self.assertEqual(evaluate_snippet("out = 1 + 2 * 3 << 1 | 1"), 15)
        self.assertEqual(evaluate_snippet("out = 9 - 4 - 3 == 2 ? 7 : 8"), 7)

    def test_bit_ranges(self) -> None:
        self.assertEqual(evaluate_snippet("out = { x[0 : 3], x[4 +: 8], x[12] }", x=0x1AB1), 0b1000_10101011_1)
        self.assertEqual(evaluate_snippet("out = x; out[11 : 4].u8 = 8'0x5a", x=0xFFFF), 0xF5AF)
        self.assertEqual(evaluate_snippet("{ out.u4, low.u8 } = x", x=0xABC), 0xA)

    def test_control_flow(self) -> None:
        loop = "out = 0; for n in 1 : 9 do if n == 5 then break elsif n > 2 then out += 10 else out -= 1 endif endfor"
        self.assertEqual(evaluate_snippet(loop), 18)

    def test_calls(self) -> None:
        self.assertEqual(evaluate_snippet("NEXT = lambda(n) (n + 1); out = v_twice_u16(NEXT(32770))"), 6)

    def test_float_arithmetic_matches_the_host(self) -> None:
        random = Random(0)
        # A double holds these results for narrower formats precisely enough that rounding it again is exact.
        for width, code in [(16, "<e"), (32, "<f"), (64, "<d")]:
            for _ in range(500):
                x, y = generate_operands(random, [(width, width)] * 2)
                left, right = (struct.unpack(code, bits.to_bytes(width // 8, "little"))[0] for bits in (x, y))
                for symbol, number in [("+", left + right), ("-", left - right), ("*", left * right)]:
                    actual = evaluate_snippet(f"out = x.f{width} {symbol} y.f{width}", x=x, y=y)
                    actual_bytes = actual.to_bytes(width // 8, "little")
                    if math.isnan(number):
                        self.assertTrue(math.isnan(struct.unpack(code, actual_bytes)[0]))
                        continue
                    try:
                        expected = struct.pack(code, number)
                    except OverflowError:
                        expected = struct.pack(code, math.copysign(math.inf, number))
                    self.assertEqual(actual_bytes, expected, f"{x:#x} {symbol} {y:#x}")

    def test_rounding_modes(self) -> None:
        def evaluate_in_each_mode(text: str, x: int) -> list[int]:
            return [evaluate_snippet(text, rounding, x=x) for rounding in Rounding]

        self.assertEqual(evaluate_in_each_mode("out = x.f16 - 16'1.0", 0x8001), [0xBC00, 0xBC00, 0xBC01, 0xBC00])
        self.assertEqual(evaluate_in_each_mode("out = x.f16 * x.f16", 0x7000), [0x7C00, 0x7C00, 0x7BFF, 0x7BFF])
        self.assertEqual(evaluate_in_each_mode("out = x.f16 - x.f16", 0x3C00), [0, 0, 0x8000, 0])

    def test_only_fma_is_fused(self) -> None:
        self.assertEqual(evaluate_snippet("out = fma(x.f16, x.f16, y.f16)", x=0x3C01, y=0xBC02), 0x0010)
        self.assertEqual(evaluate_snippet("out = x.f16 * x.f16 + y.f16", x=0x3C01, y=0xBC02), 0)

    def test_conversions_saturate(self) -> None:
        results = [evaluate_snippet("out = f16_to_i8(x.f16)", x=x) for x in (0x5C00, 0xFC00, 0xBE00, 0x7E00)]
        self.assertEqual(results, [0x7F, 0x80, 0xFF, 0])

    def test_invalid_pseudocode_is_an_error(self) -> None:
        for text in ["out = (1", "if 1 then out = 1", "out = missing", "out = missing(1)", "out = 1 + 1.0", "1 = 2"]:
            with self.subTest(text), self.assertRaises(PseudocodeError):
                evaluate_snippet(text)


class CheckTest(unittest.TestCase):
    def find_errors(self, opcode_pattern: str, changed_texts: dict[str, str]) -> list[str]:
        """Checks the opcodes that match `opcode_pattern`, with `changed_texts` in place of their pseudocode."""
        arguments = argparse.Namespace(runner=RUNNER, opcode=opcode_pattern, seed=0, round_count=2)
        report = Report()
        with (
            mock.patch.object(check_pseudocode, "read_pseudocode", lambda name: read_pseudocode(name) | changed_texts),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            check_target(TARGET, arguments, report)
        return sorted(name for _, name in report.errors)

    def test_detects_a_different_result_or_flag(self) -> None:
        suffixes = {
            "S_ADD_U32": "SCC = !SCC",
            "V_ADD_CO_U32": "VCC[laneId] = 1'0U",
            "V_CMP_LT_F32": "D0[laneId] = 1'1U",
            "V_FMA_F32": "D0[0] = 1'0U",
        }
        changed_texts = {name: f"{read_pseudocode(TARGET.manual)[name]}\n{text}" for name, text in suffixes.items()}
        errors = self.find_errors(rf"^({'|'.join(suffixes)}|V_MUL_F32)(_e64)?$", changed_texts)
        self.assertEqual(errors, ["S_ADD_U32", "V_ADD_CO_U32_e64", "V_CMP_LT_F32_e64", "V_FMA_F32_e64"])

    def test_requires_an_exclusion_for_an_opcode_without_pseudocode(self) -> None:
        with mock.patch.object(check_pseudocode, "OPCODE_EXCLUSIONS", []):
            self.assertEqual(self.find_errors("^S_UADDO", {}), ["S_UADDO_PSEUDO"])

    def test_reports_unused_exclusions(self) -> None:
        entry_count = len(DEVIATIONS) + sum(len(exclusion.patterns) for exclusion in OPCODE_EXCLUSIONS)
        self.assertEqual(len(find_stale_exclusions(Report())), entry_count)


if __name__ == "__main__":
    unittest.main()
