//! `si-optimize-exec-masking`: turns the `_term` pseudos into ordinary instructions, and shortens the EXEC updates at the
//! end of each block.

mod cmpx;
mod save_exec;

use mir::target::{Opcode, op};
use mir::{BlockId, Diagnostic, Function, Instr, InstrId};

use crate::utils::lowered::{BlockLiveness, iter_block_backward};
use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "si-optimize-exec-masking",
    summary: "Combine EXEC updates into S_*_SAVEEXEC and V_CMPX",
    needs: Stage::SELECTED,
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

/// The number of instructions at the end of a block among which its last def of EXEC must be, as in llc.
const EXEC_DEF_SCAN_LIMIT: usize = 10;

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let blocks: Vec<BlockId> = func.iter_blocks().collect();
    let liveness = BlockLiveness::default();
    let mut compare_sources = cmpx::CompareSources::default();
    for block in blocks {
        lower_terminators(func, context, block);
        save_exec::combine_exec_copies(func, context, &liveness, block);
        let mut last_instrs = iter_block_backward(func, block).take(EXEC_DEF_SCAN_LIMIT);
        let exec_def = last_instrs.find(|instr| instr.modifies_register(func.subtarget.get_exec())).map(|def| def.id);
        drop(last_instrs);
        if let Some(id) = exec_def
            && save_exec::combine_else_masks(func, context, id).is_none()
        {
            cmpx::form_cmpx(func, context, &liveness, &mut compare_sources, id);
        }
    }
    compare_sources.clear_kill_flags(func);
    Ok(())
}

/// Returns the opcode that replaces `instr`, if that is a `_term` pseudo.
fn get_ordinary_opcode(instr: Instr) -> Option<Opcode> {
    match instr.opcode() {
        _ if instr.is_in_bundle() => None,
        op::S_MOV_B32_term | op::S_MOV_B64_term if instr.get_reg(1).is_some() => Some(op::COPY),
        // llc expands these only with its other pseudos.
        op::S_AND_SAVEEXEC_B32_term | op::S_AND_SAVEEXEC_B64_term => None,
        opcode => opcode.get_non_terminator_form(),
    }
}

/// Lowers the leading terminators of `block`. A later one must remain a terminator, because it follows one.
fn lower_terminators(func: &mut Function, context: &mut Context, block: BlockId) {
    let terminators: Vec<InstrId> = func.iter_terminators_backward(block).map(|instr| instr.id).collect();
    for id in terminators.into_iter().rev() {
        match get_ordinary_opcode(func.get_instr(id)) {
            Some(opcode) if context.fire("terminator") => func.set_opcode(id, opcode),
            _ => return,
        }
    }
}
