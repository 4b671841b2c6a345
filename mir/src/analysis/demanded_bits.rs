//! Demanded-bits analysis for selected code in SSA form.

use smallvec::SmallVec;

use super::constants::find_constant;
use crate::semantics::{Alu, ExtensionKind, Op, OpcodeSemantics, Operation, Signedness, UnusedBits, get_low_bits_mask};
use crate::target::{Flag, OpName, family, op};
use crate::{Function, Instr, InstrId, Operand, OperandRef, RegFlags, RegOperand, VReg};

/// The maximum depth of a query, and the maximum total number of users that it visits.
const MAX_DEPTH: u32 = 5;
const MAX_USERS: usize = 32;

/// The bits of a register that can affect the behavior of the function.
pub struct DemandedBits {
    /// The mask of demanded bits, limited to the low 64.
    pub bits: u64,
    /// The instructions whose source values may change if an undemanded bit changes. That invalidates their
    /// poison-generating flags, such as `nuw`.
    pub affected_instrs: SmallVec<InstrId, 8>,
    /// The registers whose values may change if an undemanded bit changes.
    pub changed_vregs: SmallVec<VReg, 8>,
    /// The number of users that the query may still visit.
    remaining_users: usize,
}

fn get_low_mask(bits: u32) -> u64 {
    get_low_bits_mask(bits) as u64
}

impl DemandedBits {
    /// Computes the demanded bits of `vreg`.
    pub fn compute(func: &Function, vreg: VReg) -> DemandedBits {
        DemandedBits::compute_with_depth(func, vreg, MAX_DEPTH)
    }

    /// Returns true if the direct users of `vreg` ignore some of its bits, even if all bits of their results are
    /// demanded.
    pub fn is_partial(func: &Function, vreg: VReg) -> bool {
        DemandedBits::compute_with_depth(func, vreg, 1).bits != get_low_mask(func.get_bit_width(vreg).unwrap_or(64))
    }

    fn compute_with_depth(func: &Function, vreg: VReg, depth: u32) -> DemandedBits {
        let mut demand = DemandedBits {
            bits: 0,
            affected_instrs: SmallVec::new(),
            changed_vregs: SmallVec::new(),
            remaining_users: MAX_USERS,
        };
        demand.bits = demand.visit_register(func, vreg, depth);
        demand
    }

    fn visit_register(&mut self, func: &Function, vreg: VReg, depth: u32) -> u64 {
        let all_bits = get_low_mask(func.get_bit_width(vreg).unwrap_or(64));
        if depth == 0 || func.count_uses(vreg) > self.remaining_users {
            return all_bits;
        }
        self.remaining_users -= func.count_uses(vreg);
        let (mut bits, affected_count, changed_count) = (0, self.affected_instrs.len(), self.changed_vregs.len());
        self.changed_vregs.push(vreg);
        for operand_ref in func.iter_uses(vreg) {
            let Some(operand) = func.get_operand(operand_ref).as_reg() else { return all_bits };
            let (offset, width) = if operand.sub.is_none() {
                (0, 64)
            } else {
                (operand.sub.get_bit_offset(), operand.sub.get_bit_width())
            };
            self.affected_instrs.push(operand_ref.instr);
            bits |= (self.visit_operand(func.get_instr(operand_ref.instr), operand_ref, depth).unwrap_or(u64::MAX)
                & get_low_mask(width))
            .unbounded_shl(offset)
                & all_bits;
            if bits == all_bits {
                self.affected_instrs.truncate(affected_count);
                self.changed_vregs.truncate(changed_count);
                break;
            }
        }
        bits
    }

    /// Returns the demanded bits of operand `operand_ref` of `user`, or `None` if all bits are demanded.
    fn visit_operand(&mut self, user: Instr, operand_ref: OperandRef, depth: u32) -> Option<u64> {
        let func = user.func;
        let mut visit_result = || {
            let result = user
                .get_dst_vreg()
                .filter(|&result| func.get_bit_width(result).is_some_and(|bits| (16..=64).contains(&bits)))?;
            Some(self.visit_register(func, result, depth - 1))
        };
        match user.opcode() {
            _ if func.get_operand(operand_ref).is_implicit() => None,
            op::COPY | op::PHI => visit_result().filter(|_| {
                func.get_bit_width(user.get_dst().expect("COPY and PHI have a result"))
                    == user.get_reg(operand_ref.index).and_then(|used| func.get_bit_width(used))
            }),
            op::REG_SEQUENCE => {
                let (_, _, sub) = user.iter_reg_sequence_inputs().find(|part| part.0 == operand_ref.index)?;
                Some(visit_result()?.unbounded_shr(sub.get_bit_offset()))
            }
            _ if user.may_store() => get_stored_bits(user, operand_ref),
            opcode => {
                let semantics = OpcodeSemantics::from_opcode(opcode)?;
                (!semantics.op.is_float() || semantics.bits <= 16 || user.has_property(Flag::Sdwa)).then_some(())?;
                let alu = Alu::from_instr(user).filter(|alu| alu.element_count == 1)?;
                let position = alu
                    .sources
                    .iter()
                    .position(|source| source.index == Some(operand_ref.index) && source.condition.is_none())?;
                let is_flag_used = alu.flag.is_some_and(|flag| match flag.reg.reg.as_vreg() {
                    Some(vreg) => func.count_uses(vreg) > 0,
                    None => !flag.reg.has_flags(RegFlags::DEAD),
                });
                let is_simple = |dst: &crate::semantics::Destination| {
                    dst.offset == 0 && dst.unused_bits != UnusedBits::SignExtended && !alu.get_op().is_float()
                };
                let demanded = match alu.result.filter(is_simple) {
                    _ if is_flag_used && alu.get_op() == Op::ShlAdd => return None,
                    Some(dst) if !is_flag_used => visit_result().unwrap_or(u64::MAX) & get_low_mask(dst.width),
                    _ => get_low_mask(alu.operation.result_bits),
                };
                let constants = std::array::from_fn(|index| {
                    let source =
                        alu.sources.get(index).filter(|source| index != position && source.condition.is_none())?;
                    Some(source.get_field(0).extract_element(get_constant(func, source.operand)? as u128, source.bits)
                        as u64)
                });
                let (source, field) = (alu.sources[position], alu.sources[position].get_field(0));
                let bits = compute_demanded_source_bits(&alu.operation, position, demanded, constants)
                    & get_low_mask(source.bits);
                let is_widened = field.extension != ExtensionKind::Zero && field.width < source.bits;
                Some((if is_widened { u64::MAX } else { bits } & get_low_mask(field.width)) << field.offset)
            }
        }
    }
}

/// Returns the value of `operand` if it is an immediate or is defined by a 32-bit move of one.
fn get_constant(func: &Function, operand: Operand) -> Option<i64> {
    let is_immediate_move = |used: RegOperand, def: Instr| {
        matches!(def.opcode(), op::S_MOV_B32 | op::V_MOV_B32_e32)
            && def.get_operand(1).as_imm().is_some()
            && used.sub.is_none()
            && !used.has_flags(RegFlags::UNDEF)
    };
    find_constant(func, operand, is_immediate_move)?.as_imm()
}

/// Returns the demanded bits of `operand_ref` if it is the data operand of an 8-bit or 16-bit `store`.
fn get_stored_bits(store: Instr, operand_ref: OperandRef) -> Option<u64> {
    use family::*;
    [OpName::Vdata, OpName::Data0]
        .iter()
        .any(|&name| store.get_named_operand_ref(name) == Some(operand_ref))
        .then_some(())?;
    match store.get_family() {
        GLOBAL_STORE_BYTE
        | GLOBAL_STORE_BYTE_SADDR
        | FLAT_STORE_BYTE
        | DS_WRITE_B8
        | SCRATCH_STORE_BYTE
        | SCRATCH_STORE_BYTE_SADDR => Some(0xff),
        GLOBAL_STORE_SHORT
        | GLOBAL_STORE_SHORT_SADDR
        | FLAT_STORE_SHORT
        | DS_WRITE_B16
        | SCRATCH_STORE_SHORT
        | SCRATCH_STORE_SHORT_SADDR => Some(0xffff),
        _ => None,
    }
}

/// Returns the bits of source `position` on which the `demanded` bits of the result depend. `constants` has the values
/// of the other sources, where known.
pub(super) fn compute_demanded_source_bits(
    operation: &Operation,
    position: usize,
    demanded: u64,
    constants: [Option<u64>; 3],
) -> u64 {
    let (op, bits) = (operation.op, operation.bits);
    let amount_bits = u64::from(bits - 1);
    let amount = |source: usize| constants[source].map(|amount| (amount & amount_bits) as u32);
    // A carry propagates only toward higher bits.
    let fill_low_bits = |demanded: u64| get_low_mask(64 - demanded.leading_zeros());
    let shifted_left =
        |demanded: u64, shift: usize| amount(shift).map_or(fill_low_bits(demanded), |shift| demanded >> shift);
    let shifted_right = |sign: Signedness, demanded: u64| {
        let sign_bit = u64::from(sign == Signedness::Signed) << (bits - 1);
        amount(1).map_or(u64::MAX, |shift| {
            demanded << shift | if demanded & !get_low_mask(bits - shift) != 0 { sign_bit } else { 0 }
        })
    };
    let field = |sign: Signedness, width: u32| {
        let is_extended = sign == Signedness::Signed && width > 0 && demanded & !get_low_mask(width) != 0;
        shifted_right(sign, demanded & get_low_mask(width) | if is_extended { 1 << (width - 1) } else { 0 })
    };
    match (op, position) {
        (Op::And | Op::AndOr, 0 | 1) => demanded & constants[1 - position].unwrap_or(u64::MAX),
        (Op::Or, _) => demanded & !constants[1 - position].unwrap_or(0),
        (Op::Bfi, 1) => demanded & constants[0].unwrap_or(u64::MAX),
        (Op::Bfi, 2) => demanded & !constants[0].unwrap_or(0),
        _ if op.is_bitwise() => demanded,
        (Op::Select, 0 | 1) | (Op::ShlOr, 2) => demanded,
        (Op::ShlAdd, _) if bits == 64 => u64::MAX,
        (Op::Shl | Op::Lshr | Op::Ashr | Op::ShlOr | Op::ShlAdd | Op::BitIs(_) | Op::SetBit(_), 1) => amount_bits,
        (Op::Bfe(_), 1 | 2) | (Op::AddShl | Op::FunnelRight, 2) => amount_bits,
        (Op::Shl | Op::ShlOr, 0) => shifted_left(demanded, 1),
        (Op::ShlAdd, 0) => shifted_left(fill_low_bits(demanded), 1),
        (Op::AddShl, _) => fill_low_bits(shifted_left(demanded, 2)),
        (Op::Lshr, 0) => shifted_right(Signedness::Unsigned, demanded),
        (Op::Ashr, 0) => shifted_right(Signedness::Signed, demanded),
        (Op::BitIs(_), 0) => amount(1).map_or(u64::MAX, |index| 1 << index),
        (Op::Bfe(sign), 0) => amount(2).map_or(u64::MAX, |width| field(sign, width)),
        (Op::PackedBfe(sign), 0) => {
            constants[1].map_or(u64::MAX, |offset_and_width| field(sign, offset_and_width as u32 >> 16 & 0x7f))
        }
        (Op::Mul24(_) | Op::MulHigh24(_) | Op::Mad24(_), 0 | 1) => get_low_mask(24),
        (Op::Add | Op::Sub | Op::Add3 | Op::XorAdd | Op::Mul | Op::Mad, _) => fill_low_bits(demanded),
        (Op::AddCarry | Op::SubBorrow, 0 | 1) | (Op::ShlAdd | Op::Mad24(_), 2) => fill_low_bits(demanded),
        _ => u64::MAX,
    }
}
