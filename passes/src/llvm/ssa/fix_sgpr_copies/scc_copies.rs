//! Lowering of copies between SCC and lane masks.

use mir::target::{class, op, reg};
use mir::{Function, InsertPoint, InstrBuilder, InstrId, RegOperand, VReg};

use super::reg_classes::is_lane_mask;
use crate::Context;

/// Lowers a copy from SCC to a lane mask to `S_CSELECT`, and a copy in the other direction to `S_AND` with EXEC.
pub(super) fn fix_scc_copy(func: &mut Function, context: &mut Context, id: InstrId) {
    let Some((dst, src)) = func.try_get_instr(id).and_then(|instr| instr.as_copy()) else { return };
    let subtarget = func.subtarget;
    if src.reg == reg::SCC.into() && is_lane_mask(func, dst) {
        let mask = build_lane_mask_from_scc(func, id);
        func.replace(id, InstrBuilder::build_copy(RegOperand::new(dst.reg), mask));
    } else if dst.reg == reg::SCC.into() && is_lane_mask(func, src) {
        let dead_dst = func.create_vreg(subtarget.select_by_wave_size(class::SREG_32, class::SREG_64));
        let and = func.build_instr(subtarget.select_by_wave_size(op::S_AND_B32, op::S_AND_B64));
        func.replace(id, and.add_def(dead_dst).add_operand(src.as_use()).add_operand(subtarget.get_exec()));
    } else {
        return;
    }
    context.count_rewrite("copy of SCC");
}

/// Broadcasts the value of SCC before `user` to all bits of a new lane mask.
pub(super) fn build_lane_mask_from_scc(func: &mut Function, user: InstrId) -> VReg {
    let instr = func.get_instr(user);
    let scc = instr
        .find_use_index(reg::SCC)
        .and_then(|index| instr.get_reg(index))
        .map_or(reg::SCC.into(), RegOperand::as_use);
    let mask = func.create_vreg(func.subtarget.get_lane_mask_class());
    let select = func.build_instr(func.subtarget.select_by_wave_size(op::S_CSELECT_B32, op::S_CSELECT_B64));
    func.insert(InsertPoint::Before(user), select.add_def(mask).add_operand(-1).add_operand(0).add_implicit(scc));
    mask
}
