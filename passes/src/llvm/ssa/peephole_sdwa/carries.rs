//! Moves a carry or a select condition to VCC, where the SDWA encodings require it.

use mir::analysis::{ScanEnd, scan_uses};
use mir::legality::CandidateInstr;
use mir::target::{OpName, op, reg};
use mir::{Function, InsertPoint, Instr, InstrBuilder, InstrId, OperandRef, RegFlags, RegOperand};

use crate::Context;
use crate::utils::local_scans::is_vcc_dead_at;

/// The maximum distance between the def and the use of a carry.
const SCAN_LIMIT: usize = 256;

/// The numbers of instructions in each direction that are searched for a reference to VCC, as in llc.
const CARRY_VCC_SCAN_LIMIT: usize = 25;
const SELECT_VCC_SCAN_LIMIT: usize = 10;

/// Shrinks the instruction `id` to its 32-bit encoding, if it is a select, or the low half of a 64-bit add or subtract.
pub(super) fn shrink_to_vcc_form(func: &mut Function, context: &mut Context, id: InstrId) -> Option<()> {
    let (instr, vcc) = (func.get_instr(id), func.subtarget.get_vcc());
    let has_carry = matches!(instr.opcode(), op::V_ADD_CO_U32_e64 | op::V_SUB_CO_U32_e64);
    let limit = if has_carry { CARRY_VCC_SCAN_LIMIT } else { SELECT_VCC_SCAN_LIMIT };
    ((has_carry || instr.opcode() == op::V_CNDMASK_B32_e64)
        && instr.can_shrink()
        && !instr.is_in_bundle()
        && is_vcc_dead_at(instr, limit))
    .then_some(())?;
    let mut shrunk = CandidateInstr::build_shrunk_instr(instr).filter(|shrunk| shrunk.as_view(func).is_legal())?;
    let vcc_operand =
        shrunk.operands.iter_mut().find(|operand| operand.is_implicit() && operand.as_phys_reg() == Some(vcc))?;
    *vcc_operand = vcc_operand.as_reg()?.without_flags(RegFlags::KILL | RegFlags::UNDEF).into();
    if has_carry {
        let carry_use = find_carry_use(instr)?;
        context.fire("carry-in-vcc").then_some(())?;
        func.set_operand(carry_use, vcc);
    } else {
        let condition = instr.get_named_operand(OpName::Src2)?.as_reg()?;
        func.get_vreg_def(condition.reg.as_vreg()?)?;
        context.fire("condition-in-vcc").then_some(())?;
        func.insert(InsertPoint::Before(id), InstrBuilder::build_copy(vcc, RegOperand { tied: None, ..condition }));
    }
    shrunk.apply_to_instr(func, id);
    Some(())
}

/// Returns the only use of the carry of `low`, if it is the carry-in of the last add or subtract of a chain, and VCC
/// is free up to there.
fn find_carry_use(low: Instr) -> Option<OperandRef> {
    let func = low.func;
    let get_carry_out = |instr: Instr| {
        instr.get_named_operand(OpName::Sdst)?.as_reg()?.as_full_vreg().filter(|&carry| func.count_defs(carry) == 1)
    };
    let carry_use = func.get_single_use(get_carry_out(low)?)?;
    let high = Some(func.get_instr(carry_use.instr)).filter(|&high| low.is_before(high))?;
    let between = low.iter_following().take_while(|instr| instr.id != high.id);
    (high.get_named_operand_ref(OpName::Src2) == Some(carry_use)
        && func.count_uses(get_carry_out(high)?) == 0
        && high.is_operand_legal(carry_use.index, func.subtarget.get_vcc())
        && scan_uses(between.clone(), reg::VCC, SCAN_LIMIT, |_| false) == ScanEnd::EndOfBlock
        && !between.into_iter().any(|instr| instr.modifies_register(reg::VCC)))
    .then_some(carry_use)
}
