//! Moving copy-like instructions to vector registers.

use mir::target::{RegFile, op, sub};
use mir::{Function, InsertPoint, InstrId, OperandRef, RegOperand};

use super::super::emit::widen_vgpr16;
use super::super::legalize::legalize_operands;
use super::super::readfirstlane::{legalize_copy_to_phys_sgpr, legalize_sgpr_operand};
use super::super::reg_classes::{get_equivalent_class, get_size_in_bits};
use super::super::scc_def_use::LazySccDefUse;
use super::users::add_users_to_worklist;
use super::worklist::Worklist;
use crate::Context;

/// Moves the result of the copy-like `id` to a vector class. If the result is a physical register, makes the sources
/// scalar instead.
pub(super) fn move_copy_like_to_valu(
    func: &mut Function,
    context: &mut Context,
    scc_def_use: &mut LazySccDefUse,
    worklist: &mut Worklist,
    id: InstrId,
) {
    let instr = func.get_instr(id);
    let (Some(dst), source) = (instr.get_dst(), instr.get_reg(1)) else { return };
    let Some(old) = dst.reg.as_vreg() else {
        let operand_refs: Vec<_> = instr
            .iter_regs()
            .filter(|(_, operand)| !operand.is_def() && func.is_vector_reg(operand.reg))
            .map(|(index, _)| instr.get_operand_ref(index))
            .collect();
        return if instr.opcode() == op::COPY {
            operand_refs.iter().for_each(|_| legalize_copy_to_phys_sgpr(func, context, id))
        } else {
            operand_refs.into_iter().for_each(|operand_ref| legalize_sgpr_operand(func, context, operand_ref, None))
        };
    };
    if !func.is_sgpr(old) {
        return;
    }
    let preserves_agprs = matches!(instr.opcode(), op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG)
        && source.is_some_and(|source| func.is_agpr(source.reg));
    let class = get_equivalent_class(func, if preserves_agprs { RegFile::Accumulator } else { RegFile::Vector }, old);
    // The high half of an SGPR that contains a 16-bit value is undefined, so the full register can be copied.
    let is_low_half =
        |source: RegOperand| source.sub == sub::LO16 && get_size_in_bits(func, source.reg) == class.get_bit_width();
    let copy_source = source
        .filter(|source| instr.opcode() == op::COPY && source.reg.as_vreg().is_some())
        .map(|source| if is_low_half(source) { source.reg.into() } else { source });
    context.count_rewrite("copy or PHI moved to VGPRs");

    let new = match copy_source {
        // Forward the source: a copy within one class would only block later folds.
        Some(source)
            if let Some(source_vreg) = source.as_full_vreg().filter(|&source_vreg| {
                func.count_defs(source_vreg) > 0 && func.constrain_reg_class(source_vreg, class).is_some()
            }) =>
        {
            let operand_refs = func.iter_uses(old).collect();
            func.erase(id);
            func.replace_uses(old, source_vreg);
            func.clear_kill_flags(source_vreg);
            return add_users_to_worklist(func, worklist, source_vreg, operand_refs);
        }
        Some(half) if get_size_in_bits(func, half) == 16 && class.get_bit_width() == 32 && func.is_vgpr(half.reg) => {
            let full_reg = widen_vgpr16(func, InsertPoint::Before(id), half);
            func.erase(id);
            full_reg
        }
        Some(full_reg) if get_size_in_bits(func, full_reg) == 32 && class.get_bit_width() == 16 => {
            func.update_reg(OperandRef { instr: id, index: 1 }, |full_reg| {
                full_reg.get_sub_reg(sub::LO16).unwrap_or(full_reg)
            });
            func.create_vreg(class)
        }
        _ => func.create_vreg(class),
    };
    func.replace_reg_with(old, new);
    if func.try_get_instr(id).is_some() {
        legalize_operands(func, context, scc_def_use, id);
    }
    add_users_to_worklist(func, worklist, new, func.iter_uses(new).collect());
}
