//! Executes the output of `legalize-abs-sat` and `select-abs-sat` in the interpreter, and compares it with Rust's
//! arithmetic.

use std::collections::HashSet;
use std::fmt::Write;

use mir::Function;
use mir::equivalence::{Inputs, Program, RunOptions};
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::{PhysReg, RegFile};
use passes::{Context, Pipeline, Registry};
use rayon::prelude::*;

const CPUS: [&str; 5] = ["tahiti", "fiji", "gfx900", "gfx1030", "gfx1200"];
const OPCODES: [&str; 5] = ["G_ABS", "G_UADDSAT", "G_USUBSAT", "G_SADDSAT", "G_SSUBSAT"];

/// A function that applies `opcode` to arguments in register file `file`.
#[derive(Clone, Copy, Debug)]
struct TestCase {
    opcode: &'static str,
    bits: u32,
    element_count: usize,
    file: RegFile,
}

impl TestCase {
    /// Iterates over the uniform and divergent cases of each opcode for one type.
    fn iter_all(bits: u32, element_count: usize) -> impl Iterator<Item = TestCase> {
        let create_cases = move |file| OPCODES.map(|opcode| TestCase { opcode, bits, element_count, file });
        [RegFile::Scalar, RegFile::Vector].into_iter().flat_map(create_cases)
    }

    fn get_all_ones(self) -> u128 {
        u128::MAX >> (128 - self.bits)
    }

    /// Returns the register for `element` of `source`, which is 0 or 1. The result uses the registers of source 0.
    fn get_source_register(self, source: usize, element: usize) -> PhysReg {
        let dword_count = self.bits.div_ceil(32) as usize;
        PhysReg::from_file_index(self.file, 4 * (2 * element + source), dword_count).expect("the tuple is aligned")
    }

    fn format_mir(self, has_banks: bool) -> String {
        let bank = match self.file {
            _ if !has_banks => "_",
            RegFile::Scalar => "sgpr",
            _ => "vgpr",
        };
        let (element_type, padded_type) = (format!("s{}", self.bits), format!("s{}", self.bits.next_multiple_of(32)));
        let get_resize_opcode = |opcode| if element_type == padded_type { "COPY" } else { opcode };
        let (full_type, merge_opcode, unmerge_opcode) = match self.element_count {
            1 => (element_type.clone(), "COPY", "COPY"),
            element_count => (format!("<{element_count} x {element_type}>"), "G_BUILD_VECTOR", "G_UNMERGE_VALUES"),
        };
        let format_list =
            |item: &dyn Fn(usize) -> String| (0..self.element_count).map(item).collect::<Vec<_>>().join(", ");

        let mut text = format!("name: f\nregBankSelected: {has_banks}\nbody: |\n  bb.0:\n");
        let mut line = |line: String| writeln!(text, "    {line}").expect("writing to a String cannot fail");
        for (source, name) in ["a", "b"].into_iter().enumerate() {
            for index in 0..self.element_count {
                line(format!(
                    "%{name}{index}in:{bank}({padded_type}) = COPY ${}",
                    self.get_source_register(source, index)
                ));
                line(format!(
                    "%{name}{index}:{bank}({element_type}) = {} %{name}{index}in",
                    get_resize_opcode("G_TRUNC")
                ));
            }
            line(format!(
                "%{name}:{bank}({full_type}) = {merge_opcode} {}",
                format_list(&|index| format!("%{name}{index}"))
            ));
        }
        line(format!(
            "%r:{bank}({full_type}) = {} {}",
            self.opcode,
            if self.opcode == "G_ABS" { "%a" } else { "%a, %b" }
        ));
        line(format!("{} = {unmerge_opcode} %r", format_list(&|index| format!("%r{index}:{bank}({element_type})"))));
        for index in 0..self.element_count {
            line(format!("%r{index}out:{bank}({padded_type}) = {} %r{index}", get_resize_opcode("G_ZEXT")));
            line(format!("${} = COPY %r{index}out", self.get_source_register(0, index)));
        }
        line(format!(
            "SI_RETURN_TO_EPILOG {}",
            format_list(&|index| format!("implicit ${}", self.get_source_register(0, index)))
        ));
        text
    }

    /// Returns the distinct inputs and outputs of the pipelines on all CPUs, and the number of `legalize-abs-sat` runs
    /// that changed the function.
    fn build_variants(self) -> (Vec<Function>, usize) {
        let mut legalized_count = 0;
        let (mut seen, registry) = (HashSet::new(), Registry::builtin());
        let pipelines = [
            (false, "none"),
            (false, "legalize-abs-sat"),
            (true, "legalize-abs-sat"),
            (true, "select-abs-sat"),
            (true, "legalize-abs-sat,select-abs-sat"),
        ];
        let variants = CPUS.into_iter().flat_map(|cpu| pipelines.map(|pipeline| (cpu, pipeline)));
        let variants = variants.map(|(cpu, (has_banks, passes))| {
            let mut func =
                parse_functions(&self.format_mir(has_banks), &TargetOptions::new(cpu, "")).unwrap().remove(0);
            let revision = func.revision();
            Pipeline::parse_passes(passes, &registry)
                .unwrap()
                .run_passes(&mut func, &mut Context::default(), &mut ())
                .unwrap();
            legalized_count += usize::from(passes == "legalize-abs-sat" && func.revision() != revision);
            let (body, diagnostics) = (func.format_body(), mir::verify::verify_function(&func));
            assert!(diagnostics.is_empty(), "{passes} on {cpu}: {diagnostics:?}\n{body}");
            assert!(
                !passes.contains("select") || !body.contains(self.opcode),
                "{passes} on {cpu} left a generic opcode:\n{body}"
            );
            assert!(self.file == RegFile::Vector || !body.contains(" V_"), "{passes} on {cpu} used the VALU:\n{body}");
            // The effect of a 16-bit VALU instruction on the other half of its result depends on the CPU.
            seen.insert((body.contains(" V_").then_some(cpu), body)).then_some(func)
        });
        (variants.flatten().collect(), legalized_count)
    }

    fn compute_expected_result(self, [a, b]: [u128; 2]) -> u128 {
        // Shift the operands to the top of 128 bits, so that 128-bit arithmetic saturates at the same values.
        let padding_bits = 128 - self.bits;
        let (a, b) = (a << padding_bits, b << padding_bits);
        let shifted_result = match self.opcode {
            "G_ABS" => (a as i128).unsigned_abs(),
            "G_UADDSAT" => a.saturating_add(b),
            "G_USUBSAT" => a.saturating_sub(b),
            "G_SADDSAT" => (a as i128).saturating_add(b as i128) as u128,
            _ => (a as i128).saturating_sub(b as i128) as u128,
        };
        shifted_result >> padding_bits
    }

    /// Checks every variant on the operand `pairs`, whose bits beyond the type's width must be ignored. Returns the
    /// number of `legalize-abs-sat` runs that changed the function.
    fn check_operand_pairs(self, pairs: &[[u128; 2]]) -> usize {
        let (variants, legalized_count) = self.build_variants();
        let get_pair = |index: usize, element: usize| pairs[(index + 7 * element) % pairs.len()];
        for func in variants {
            let lanes = if self.file == RegFile::Scalar { 1 } else { func.subtarget.get_wave_size() as usize };
            let (program, mut inputs) = (Program::new(&func), Inputs::from_seed(0));
            for first in (0..pairs.len()).step_by(lanes) {
                for (source, element) in (0..self.element_count).flat_map(|element| [(0, element), (1, element)]) {
                    let values: Vec<_> = (first..first + lanes).map(|index| get_pair(index, element)[source]).collect();
                    inputs.set_register(self.get_source_register(source, element), &values);
                }
                let run = program.execute_function(&inputs, &RunOptions::default());
                for (lane, element) in
                    (0..self.element_count).flat_map(|element| (0..lanes).map(move |lane| (lane, element)))
                {
                    let pair = get_pair(first + lane, element);
                    let actual = run
                        .get_result_register(self.get_source_register(0, element), lane)
                        .and_then(|bits| bits.get_defined_value());
                    assert_eq!(
                        actual,
                        Some(self.compute_expected_result(pair)),
                        "{pair:x?} on {}\n{func}",
                        func.subtarget.cpu()
                    );
                }
            }
        }
        legalized_count
    }

    /// Calls `check_operand_pairs` with every pair of boundary values, and with random pairs.
    fn check_edge_and_random_values(self) -> usize {
        let (all_ones, signed_min) = (self.get_all_ones(), 1 << (self.bits - 1));
        let edges = [0, 1, all_ones, signed_min, signed_min - 1, signed_min + 1, u128::from(u32::MAX) & all_ones];
        let mut rng = fastrand::Rng::with_seed(self.bits.into());
        let mut pairs: Vec<_> = edges.into_iter().flat_map(|a| edges.map(|b| [a, b])).collect();
        pairs.resize_with(64, || [rng.u128(..), rng.u128(..)]);
        self.check_operand_pairs(&pairs)
    }
}

/// Runs `check_case` on each of `cases`, and requires that `legalize-abs-sat` changed at least one.
fn check_cases(cases: impl Iterator<Item = TestCase> + Send, check_case: fn(TestCase) -> usize) {
    assert!(cases.par_bridge().map(check_case).sum::<usize>() > 0, "legalize-abs-sat changed no function");
}

#[test]
fn matches_reference_on_all_byte_pairs() {
    check_cases(TestCase::iter_all(8, 1), |case| {
        let rhs_values = if case.opcode == "G_ABS" { 0..1 } else { 0..256 };
        case.check_operand_pairs(&(0..256).flat_map(|a| rhs_values.clone().map(move |b| [a, b])).collect::<Vec<_>>())
    });
}

#[test]
fn matches_reference_on_all_scalar_widths() {
    check_cases((1..=128).flat_map(|bits| TestCase::iter_all(bits, 1)), TestCase::check_edge_and_random_values);
}

#[test]
fn matches_reference_on_vector_types() {
    let types =
        [1, 8, 13, 16, 24, 32, 48, 64, 128].into_iter().flat_map(|bits| (2..=5).map(move |count| (bits, count)));
    check_cases(
        types.flat_map(|(bits, count)| TestCase::iter_all(bits, count)),
        TestCase::check_edge_and_random_values,
    );
}
