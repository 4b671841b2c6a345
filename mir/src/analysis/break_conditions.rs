//! Restrictions on the def of the condition of an `SI_IF_BREAK`.
//!
//! llc lowers the pseudo with an AND of the condition and EXEC, unless a VALU instruction in the same block defines the
//! condition. It assumes, without checking, that this instruction is a compare under the same EXEC.

use crate::semantics::{Alu, ConditionKind, OpcodeSemantics};
use crate::target::{Flag, op, reg};
use crate::{Function, Instr, OperandRef, VReg};

/// The maximum distance between a compare and the `SI_IF_BREAK` that is searched for a def of EXEC.
const SCAN_LIMIT: usize = 4096;

/// The maximum number of consecutive copies that are followed. A later pass may fold them away.
const MAX_COPY_DEPTH: u32 = 4;

/// The def that will replace the current def of a use.
#[derive(Clone, Copy)]
pub enum Replacement<'f> {
    /// The def of an existing register.
    Register(VReg),
    /// A new vector compare at the position of this instruction.
    CompareAt(Instr<'f>),
}

/// Returns false if the operand at `operand_ref` reaches the condition of an `SI_IF_BREAK` whose lowering would then keep
/// the bits of inactive lanes.
pub fn is_break_condition_masked(func: &Function, operand_ref: OperandRef, replacement: Replacement) -> bool {
    let (def, clears_inactive_lanes) = match replacement {
        Replacement::CompareAt(position) => (position, true),
        Replacement::Register(vreg) => {
            let Some(def) = func.get_vreg_def(vreg).filter(|def| def.has_property(Flag::Valu) && func.is_sgpr(vreg))
            else {
                return true;
            };
            let flag = Alu::from_instr(def).and_then(|alu| alu.flag);
            (def, flag.is_some_and(|flag| flag.condition == ConditionKind::LaneMask && flag.reg.reg == vreg.into()))
        }
    };
    is_masked_at_depth(operand_ref, def, clears_inactive_lanes, MAX_COPY_DEPTH)
}

fn is_masked_at_depth(operand_ref: OperandRef, def: Instr, clears_inactive_lanes: bool, depth: u32) -> bool {
    let (func, user) = (def.func, def.func.get_instr(operand_ref.instr));
    // Logic with 0 or -1 also folds to a copy. That matters only if `def` leaves the bits of inactive lanes set.
    let is_unmasked_logic = || {
        user.has_property(Flag::Salu)
            && !user.reads_register(reg::EXEC)
            && OpcodeSemantics::from_opcode(user.opcode()).is_some_and(|semantics| semantics.op.is_bitwise())
    };
    let may_fold_to_copy = user.opcode() == op::COPY || !clears_inactive_lanes && is_unmasked_logic();
    match user.opcode() {
        op::SI_IF_BREAK if operand_ref.index == 1 && user.get_block() == def.get_block() => {
            let mut preceding_instrs =
                user.iter_preceding().filter(|instr| !instr.opcode().is_debug()).take(SCAN_LIMIT);
            let stop = preceding_instrs.find(|instr| instr.id == def.id || instr.find_def_index(reg::EXEC).is_some());
            clears_inactive_lanes && stop.is_some_and(|stop| stop.id == def.id)
        }
        _ if depth > 0 && may_fold_to_copy => {
            user.get_dst_vreg().filter(|&copy| func.is_sgpr(copy)).is_none_or(|copy| {
                func.iter_uses(copy)
                    .all(|operand_ref| is_masked_at_depth(operand_ref, def, clears_inactive_lanes, depth - 1))
            })
        }
        _ => true,
    }
}
