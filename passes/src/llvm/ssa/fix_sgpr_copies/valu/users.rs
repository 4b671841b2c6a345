//! Updating the users of a register that has become a VGPR.

use mir::{Function, OperandRef, VReg};

use super::super::emit::{get_use_insert_point, widen_vgpr16};
use super::super::legalize::legalize_operand_valu_t16;
use super::super::reg_classes::{get_required_class, get_size_in_bits, is_copy_like_opcode};
use super::worklist::Worklist;

/// Replaces `old` with the vector register `new`, and enqueues the users that cannot read it.
pub(super) fn replace_reg_and_enqueue_users(func: &mut Function, worklist: &mut Worklist, old: VReg, new: VReg) {
    let operand_refs: Vec<OperandRef> = func.iter_uses(old).collect();
    func.replace_reg_with(old, new);
    if get_size_in_bits(func, new) == 16 {
        operand_refs.iter().for_each(|&operand_ref| legalize_vgpr16_subreg_use(func, operand_ref));
    }
    add_users_to_worklist(func, worklist, new, operand_refs);
}

/// Fixes a use of `lo16` or `hi16` of an SGPR that has become a 16-bit VGPR, which has no subregisters.
fn legalize_vgpr16_subreg_use(func: &mut Function, operand_ref: OperandRef) {
    let Some(operand) = func.get_operand(operand_ref).as_reg().filter(|operand| !operand.sub.is_none()) else {
        return;
    };
    let full_reg = widen_vgpr16(func, get_use_insert_point(func, operand_ref), operand.reg.into());
    func.set_reg(operand_ref, full_reg);
}

/// Enqueues the instruction of each of `operand_refs`, the uses of `vreg`, that requires an SGPR. Constrains `vreg` to
/// the classes that the other uses require.
pub(super) fn add_users_to_worklist(
    func: &mut Function,
    worklist: &mut Worklist,
    vreg: VReg,
    operand_refs: Vec<OperandRef>,
) {
    for operand_ref in operand_refs {
        let user = func.get_instr(operand_ref.instr);
        let result_class = || user.get_dst().and_then(|dst| func.get_reg_class(dst.reg));
        let Some(required_class) =
            (if is_copy_like_opcode(user.opcode()) { result_class() } else { get_required_class(func, operand_ref) })
        else {
            continue;
        };
        if required_class.has_vector_regs() {
            func.constrain_reg_class(vreg, required_class);
            legalize_operand_valu_t16(func, operand_ref);
        } else {
            worklist.insert(func, operand_ref.instr);
        }
    }
}
