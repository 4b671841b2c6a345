//! Mock passes that rewrite sequences of `S_NOP`s, with exactly known interactions.

use mir::target::op;
use mir::{Diagnostic, Function, Operand, OperandRef};
use passes::{Context, Effect, Pass, Stage};

use crate::support::TestDirectory;

type PassFn = fn(&mut Function, &mut Context) -> Result<(), Diagnostic>;

/// Replaces the immediate `from` with `to` in each `S_NOP` and move. Erases the instruction if `to` is `None`.
fn replace_immediate(func: &mut Function, context: &mut Context, from: i64, to: Option<i64>) -> Result<(), Diagnostic> {
    for id in func.collect_instr_ids() {
        let instr = func.get_instr(id);
        let index = instr.operands().iter().position(|&operand| operand == Operand::Imm(from));
        let Some(index) = index.filter(|_| matches!(instr.opcode(), op::S_NOP | op::V_MOV_B32_e32)) else { continue };
        match to {
            _ if !context.fire("nop") => {}
            Some(to) => func.set_operand(OperandRef { instr: id, index }, Operand::Imm(to)),
            None => func.erase(id),
        }
    }
    Ok(())
}

pub fn create_pass(name: &'static str, run: PassFn) -> Pass {
    Pass { name, summary: "", needs: Stage::empty(), effect: Effect::KEEPS_ALL, is_optional: true, run }
}

pub fn erase_nop_2(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    replace_immediate(func, context, 2, None)
}

/// Creates a test directory whose registry has the mock passes: `A-to-B` replaces the immediate A with B, `erase-2`
/// erases `S_NOP 2`, `idle` is a no-op, and `miscompile` changes the return value.
pub fn create_test_directory() -> TestDirectory {
    let mock_passes = [
        create_pass("0-to-1", |func, context| replace_immediate(func, context, 0, Some(1))),
        create_pass("1-to-2", |func, context| replace_immediate(func, context, 1, Some(2))),
        create_pass("1-to-0", |func, context| replace_immediate(func, context, 1, Some(0))),
        create_pass("1-to-3", |func, context| replace_immediate(func, context, 1, Some(3))),
        create_pass("erase-2", erase_nop_2),
        create_pass("idle", |_, _| Ok(())),
        create_pass("miscompile", |func, context| replace_immediate(func, context, 42, Some(43))),
    ];
    let mut directory = TestDirectory::new();
    directory.registry = mock_passes.into_iter().fold(passes::Registry::builtin(), passes::Registry::with);
    directory
}

/// Formats a function with one `S_NOP` per element of `nops`, a move and a return.
pub fn format_function(name: &str, nops: &[u8]) -> String {
    let nops: String = nops.iter().map(|count| format!("    S_NOP {count}\n")).collect();
    format!(
        "---\nname: '{name}'\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{nops}    \
         $vgpr0 = V_MOV_B32_e32 42, implicit $exec\n    SI_RETURN implicit $vgpr0\n...\n"
    )
}

/// Returns the operands of the `S_NOP`s in `mir`.
pub fn parse_nop_operands(mir: &str) -> Vec<u8> {
    mir.lines().filter_map(|line| line.trim().strip_prefix("S_NOP ")?.parse().ok()).collect()
}
