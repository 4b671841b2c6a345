//! `si-optimize-exec-masking-pre-ra`: simplifies the lane masks of lowered control flow, while registers are virtual.

mod liveness_flags;
mod negated_condition;
mod program_end;

use mir::target::{op, reg};
use mir::{BlockId, Diagnostic, Function, RegFlags};

use crate::utils::lowered::{
    has_only_required_operands, has_partial_def, iter_between, iter_block_backward, iter_earlier,
};
use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "si-optimize-exec-masking-pre-ra",
    summary: "Simplify the lane masks of lowered control flow",
    needs: Stage::SELECTED,
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

/// The number of instructions at the end of a block that are searched for a copy of EXEC, as in llc.
const COPY_SCAN_LIMIT: usize = 10;

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    // No rule changes the CFG. The epochs are computed before `program-end` can erase a def of EXEC.
    let analyses = context.get_analyses(func);
    analyses.get_exec_epochs(func);
    let tracked_units = liveness_flags::collect_tracked_units(func);
    for block in func.iter_blocks().collect::<Vec<_>>() {
        erase_else_mask(func, context, block);
        negated_condition::fold_negated_condition(func, context, &analyses, block);
        if func.get_block(block).get_edges().is_empty() {
            program_end::erase_trailing_instrs(func, context, block);
        } else {
            fold_exec_copy(func, context, block);
        }
    }
    liveness_flags::update_flags(func, context, &tracked_units);
    liveness_flags::rename_dead_defs(func, context);
    Ok(())
}

/// In `saved = S_OR_SAVEEXEC x; mask = S_AND exec, saved; exec = S_XOR_term exec, mask`, erases the AND: `saved` is a
/// subset of the new EXEC.
fn erase_else_mask(func: &mut Function, context: &mut Context, block: BlockId) -> Option<()> {
    let exec = func.subtarget.get_exec();
    let [save_opcode, and_opcode, xor_opcode] = func.subtarget.select_by_wave_size(
        [op::S_OR_SAVEEXEC_B32, op::S_AND_B32, op::S_XOR_B32_term],
        [op::S_OR_SAVEEXEC_B64, op::S_AND_B64, op::S_XOR_B64_term],
    );
    let save = func.iter_instrs(block).find(|instr| !instr.opcode().is_debug())?;
    let saved = save.get_dst_vreg().filter(|_| save.opcode() == save_opcode)?;
    let xor = func.iter_terminators_backward(block).find(|instr| instr.opcode() == xor_opcode)?;
    let mask = xor.get_reg(2)?.as_full_vreg().filter(|_| xor.get_operand(1).as_phys_reg() == Some(exec))?;
    let and = iter_earlier(xor).find(|instr| instr.modifies_register(mask))?;
    let is_match = and.opcode() == and_opcode
        && has_only_required_operands(and)
        && and.get_dst_vreg() == Some(mask)
        && and.get_operand(1).as_phys_reg() == Some(exec)
        && and.get_reg(2)?.as_full_vreg() == Some(saved)
        && (saved == mask || func.count_uses(saved) == 1 && !has_partial_def(func, saved))
        && !iter_between(and, xor).any(|instr| instr.reads_register(reg::SCC))
        && iter_between(save, and).all(|instr| {
            !instr.modifies_register(exec)
                && !instr.modifies_register(saved)
                && !instr.modifies_register(mask)
                && (saved == mask || !instr.reads_register(mask))
        });
    let (result, and) = (save.get_operand_ref(0), and.id);
    (is_match && func.get_instr(result.instr).is_operand_legal(0, mask) && context.fire("else-mask")).then(|| {
        func.set_reg(result, mask);
        func.erase(and);
    })
}

/// Makes the only user of the last copy of EXEC in `block` read EXEC itself.
fn fold_exec_copy(func: &mut Function, context: &mut Context, block: BlockId) -> Option<()> {
    let exec = func.subtarget.get_exec();
    let (copy, saved) = iter_block_backward(func, block).take(COPY_SCAN_LIMIT).find_map(|instr| {
        instr.as_copy().filter(|(dst, src)| dst.sub.is_none() && src.reg == exec.into()).map(|(dst, _)| (instr, dst))
    })?;
    let use_ref = func.get_single_use(saved.reg.as_vreg()?)?;
    let (user, used) = (func.get_instr(use_ref.instr), func.get_operand(use_ref).as_reg()?);
    let is_foldable = copy.is_before(user)
        && !copy.is_in_bundle()
        && func.is_sgpr(saved.reg)
        && used.sub.is_none()
        && !has_partial_def(func, saved.reg.as_vreg()?)
        && !used.has_flags(RegFlags::IMPLICIT)
        && user.find_tied_def(use_ref.index).is_none()
        && use_ref.index < user.get_desc().get_operand_count()
        && (user.opcode() == op::COPY || !user.opcode().is_target_independent())
        && user.is_operand_legal(use_ref.index, exec)
        && !iter_between(copy, user).any(|instr| instr.modifies_register(exec) || instr.modifies_register(saved.reg));
    let copy = copy.id;
    (is_foldable && context.fire("exec-copy")).then(|| {
        func.set_operand(use_ref, exec);
        func.erase(copy);
    })
}
