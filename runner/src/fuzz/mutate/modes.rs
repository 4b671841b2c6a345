//! Mutations of the floating-point mode. The printer copies the header as text, so they edit the text.

use fastrand::Rng;
use mir::target::{Flag, op};
use mir::{Function, InsertPoint};

use super::instrs::{choose_instr, is_body_instr};
use crate::fuzz::case::{Case, format_document};
use crate::reduce::remove_yaml_field;

/// The keys of `mode:` in `machineFunctionInfo:`.
const MODE_KEYS: [&str; 6] = [
    "ieee",
    "dx10-clamp",
    "fp32-input-denormals",
    "fp32-output-denormals",
    "fp64-fp16-input-denormals",
    "fp64-fp16-output-denormals",
];

/// `hwreg(HW_REG_MODE, 0, 8)`: the rounding and denormal controls.
const MODE_CONTROLS_FIELD: i64 = 1 | 7 << 11;

/// Replaces the initial mode with a random one.
pub fn replace_float_mode(case: &Case, rng: &mut Rng) -> Option<Case> {
    const FIELD: &str = "\nmachineFunctionInfo:\n";
    let mode = itertools::join(MODE_KEYS.map(|key| format!("{key}: {}", rng.bool())), ", ");
    let document = remove_yaml_field(&format_document(&case.func), "  mode:");
    let document = if document.contains(FIELD) {
        document.replacen(FIELD, &format!("{FIELD}  mode: {{ {mode} }}\n"), 1)
    } else {
        let entry_key = if case.func.info.is_entry { "  isEntryFunction: true\n" } else { "" };
        document.replacen("\nbody:", &format!("{FIELD}{entry_key}  mode: {{ {mode} }}\nbody:"), 1)
    };
    Case::parse_document(&document, &case.target, case.module.clone()).ok()
}

/// Adds an IR module, if `case` has none, whose attributes make the rounding or denormal controls dynamic.
pub fn add_mode_attribute(case: &Case, rng: &mut Rng) -> Option<Case> {
    let attribute = match rng.bool() {
        _ if !case.module.is_empty() => return None,
        true => "strictfp",
        false if case.target.release.has_denormal_fpenv() => "denormal_fpenv(dynamic)",
        false => r#""denormal-fp-math"="dynamic""#,
    };
    let module = format!("--- |\n  define void @\"{}\"() {attribute} {{ ret void }}\n...\n", case.func.name);
    Case::from_function(&case.func, &case.target, module.into()).ok()
}

/// Inserts a write of random rounding and denormal controls before an ALU instruction.
pub fn insert_mode_write(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let is_alu = |instr: mir::Instr| is_body_instr(instr) && instr.opcode().has_any_property(&[Flag::Salu, Flag::Valu]);
    let id = choose_instr(func, rng, is_alu)?.id;
    let write = func.build_instr(op::S_SETREG_IMM32_B32).add_operand(rng.i64(0..256)).add_operand(MODE_CONTROLS_FIELD);
    func.insert(InsertPoint::Before(id), write);
    Some(())
}
