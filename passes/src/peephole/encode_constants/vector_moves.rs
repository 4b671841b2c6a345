//! Scalar constants that are only copied to VGPRs.

use mir::target::{SubReg, class, op};
use mir::{Function, InsertPoint, Instr, Operand, OperandRef};
use smallvec::SmallVec;

use crate::rewrite::Site;

/// The maximum size of such a constant.
const MAX_DWORDS: u32 = 4;

type Dwords = SmallVec<u32, { MAX_DWORDS as usize }>;

/// Returns true if `user` is a `PHI` or `COPY` that defines a virtual VGPR.
pub(super) fn is_move_to_vgpr(user: Instr) -> bool {
    matches!(user.opcode(), op::PHI | op::COPY)
        && !user.is_in_bundle()
        && user.get_dst_vreg().is_some_and(|result| user.func.is_vgpr(result) && !user.func.is_boolean(result))
}

/// Returns the dwords of the root's result if it is a scalar constant that is no more expensive to materialize in
/// VGPRs.
pub(super) fn match_constant_dwords(site: &Site) -> Option<Dwords> {
    let (func, vreg) = (site.func, site.root.get_dst_vreg()?);
    let bits = func.get_bit_width(vreg).filter(|bits| bits % 32 == 0 && bits / 32 <= MAX_DWORDS)?;
    let is_full_copy = |use_ref: OperandRef| {
        let user = func.get_instr(use_ref.instr);
        func.get_operand(use_ref).as_reg().is_some_and(|operand| operand.sub.is_none())
            && user
                .get_dst_vreg()
                .is_some_and(|dst| func.get_bit_width(dst) == Some(bits) && func.get_vreg_flags(dst).is_none())
    };
    // Some processors copy two dwords with one instruction, which is cheaper if the constant has several users.
    (func.is_sgpr(vreg) && func.iter_uses(vreg).all(is_full_copy) && (bits == 32 || func.count_uses(vreg) == 1))
        .then_some(())?;
    let full_value = site.read_register(vreg.into(), bits);
    (0..bits / 32).map(|dword_index| Some(site.part(full_value, 32 * dword_index, 32)?.constant()? as u32)).collect()
}

/// Materializes `dwords` in a new VGPR, and replaces the `PHI` or `COPY` operand `use_ref` with it.
pub(super) fn materialize_in_vgpr(func: &mut Function, use_ref: OperandRef, dwords: &[u32]) {
    let user = func.get_instr(use_ref.instr);
    let Some(class) = user.get_dst_vreg().and_then(|result| func.get_reg_class(result)) else { return };
    let insert_point = match user.operands().get(use_ref.index + 1).and_then(|predecessor| predecessor.as_block()) {
        Some(predecessor) => func.get_point_before_terminators(predecessor),
        None => InsertPoint::Before(user.id),
    };
    let full_vreg = func.create_vreg(class);
    let mut sequence = func.build_instr(op::REG_SEQUENCE).add_def(full_vreg);
    for (&dword, dword_index) in dwords.iter().zip(0..) {
        let dword_vreg = if dwords.len() == 1 { full_vreg } else { func.create_vreg(class::VGPR_32) };
        func.insert(
            insert_point,
            func.build_instr(op::V_MOV_B32_e32).add_def(dword_vreg).add_operand(i64::from(dword as i32)),
        );
        sequence = sequence.add_operand(dword_vreg).add_operand(Operand::from(SubReg::from_dword_index(dword_index)));
    }
    if dwords.len() > 1 {
        func.insert(insert_point, sequence);
    }
    func.set_operand(use_ref, full_vreg);
}
