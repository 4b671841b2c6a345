//! Converts operands to values by looking through copies, moves and `REG_SEQUENCE`.

use mir::semantics::{Alu, get_low_bits_mask, has_zero_extended_negative_literal};
use mir::target::{RegFile, SubReg, op};
use mir::{Function, Instr, Operand, OperandRef, RegFlags, RegOperand, VReg};

use super::scope::Scope;
use super::value::{Value, ValueOrigin};

/// The maximum length of a copy chain that is traced.
const MAX_COPIES: usize = 16;

/// Returns the virtual register and bit offset that `operand` reads, unless it is undef, `vreg_1` or has flags.
#[inline]
fn get_vreg_and_offset(func: &Function, operand: RegOperand) -> Option<(VReg, u32)> {
    let vreg = operand.reg.as_vreg().filter(|_| !operand.has_flags(RegFlags::UNDEF))?;
    let is_trackable =
        func.get_reg_class(vreg).is_some() && !func.is_boolean(vreg) && func.get_vreg_flags(vreg).is_none();
    is_trackable.then(|| (vreg, if operand.sub.is_none() { 0 } else { operand.sub.get_bit_offset() }))
}

/// Returns the source of the copy, move or `REG_SEQUENCE` `def` that supplies `bits` bits at `offset` of its result,
/// and their offset in that source.
#[inline]
fn find_copy_source(def: Instr, offset: u32, bits: u32) -> Option<(Operand, u32)> {
    match def.opcode() {
        op::REG_SEQUENCE => {
            let contains_bits = |sub: SubReg| {
                sub.get_bit_offset() <= offset && offset + bits <= sub.get_bit_offset() + sub.get_bit_width()
            };
            def.iter_reg_sequence_inputs()
                .find(|input| contains_bits(input.2))
                .map(|(_, input, sub)| (input.into(), offset - sub.get_bit_offset()))
        }
        op::S_MOV_B64 if has_zero_extended_negative_literal(def) => None,
        op::COPY | op::S_MOV_B32 | op::S_MOV_B64 | op::S_MOV_B64_IMM_PSEUDO => Some((def.get_operand(1), offset)),
        op::V_MOV_B32_e32 | op::V_MOV_B32_e64 | op::V_MOV_B64_PSEUDO | op::V_MOV_B64_e32 => {
            // Extra implicit operands indicate indirect addressing.
            (def.operands().len() == 3).then(|| (def.get_operand(1), offset))
        }
        op::S_MOVK_I32 => Some((Operand::Imm((def.get_operand(1).as_imm()? as i16).into()), offset)),
        op::V_MOV_B16_t16_e64 => {
            Alu::from_instr(def).filter(Alu::has_no_modifiers).map(|alu| (alu.sources[0].operand, offset))
        }
        _ => None,
    }
}

fn extract_constant_bits(value: i64, offset: u32, bits: u32) -> ValueOrigin {
    ValueOrigin::Constant(((value as u128).unbounded_shr(offset) & get_low_bits_mask(bits)) as u64)
}

/// Returns the earliest origin, readable at the root, of `bits` bits at `offset` of `vreg`.
pub(super) fn trace_origin(scope: &Scope, vreg: VReg, offset: u32, bits: u32) -> ValueOrigin {
    let func = scope.func;
    let (mut current, mut origin, mut is_visible) = ((vreg, offset), ValueOrigin::Reg(vreg, offset), true);
    for _ in 0..MAX_COPIES {
        let Some(def) = func.get_vreg_def(current.0).filter(|def| def.get_dst_vreg() == Some(current.0)) else {
            break;
        };
        let copy = find_copy_source(def, current.1, bits);
        // A rule may reuse an existing user of the value, whose result is undefined in lanes that `def` did not write.
        if (copy.is_some() || def.opcode() == op::REG_SEQUENCE)
            && !func.is_sgpr(current.0)
            && !scope.get_exec_regions().has_defined_lanes(def, scope.root)
        {
            break;
        }
        let Some((copy_source, inner_offset)) = copy else {
            if def.opcode() == op::REG_SEQUENCE && (current.1 % 32, bits) == (0, 64) {
                let halves = [0, 32].map(|half| trace_origin(scope, current.0, current.1 + half, 32));
                if let [ValueOrigin::Constant(low), ValueOrigin::Constant(high)] = halves {
                    return ValueOrigin::Constant(high << 32 | low);
                }
            }
            break;
        };
        if let Operand::Imm(value) = copy_source {
            return if bits <= 64 { extract_constant_bits(value, inner_offset, bits) } else { origin };
        }
        let Some((source, start)) = copy_source.as_reg().and_then(|copy_source| get_vreg_and_offset(func, copy_source))
        else {
            break;
        };
        let is_scalar = func.is_sgpr(current.0);
        let is_in_bounds = copy_source
            .as_reg()
            .and_then(|copy_source| func.get_bit_width(copy_source))
            .is_some_and(|source_bits| inner_offset + bits <= source_bits);
        if is_scalar && !func.is_sgpr(source) || !is_in_bounds {
            break;
        }
        is_visible = is_visible && (is_scalar || scope.get_exec_regions().covers_lanes(def, scope.root));
        current = (source, start + inner_offset);
        if is_visible && matches!(func.get_reg_file(source), Some(RegFile::Scalar | RegFile::Vector)) {
            origin = ValueOrigin::Reg(current.0, current.1);
        }
    }
    origin
}

/// Returns the low `bits` bits of `operand`, which belongs to the root or to an instruction that is visible from it.
pub(super) fn read_operand(scope: &Scope, operand_ref: OperandRef, operand: Operand, bits: u32) -> Value {
    let origin = match (operand, operand.as_reg().and_then(|reg_operand| get_vreg_and_offset(scope.func, reg_operand)))
    {
        (Operand::Imm(value), _) => return Value::new(extract_constant_bits(value, 0, bits), bits),
        (_, Some((vreg, offset))) => trace_origin(scope, vreg, offset, bits),
        _ if operand_ref.instr == scope.root.id => ValueOrigin::Fixed(operand_ref),
        _ => return Value::new(ValueOrigin::Fixed(operand_ref), bits),
    };
    Value { bits, origin, original_operand: Some(operand.as_use()) }
}

pub(super) fn is_exec(scope: &Scope, operand: Operand) -> bool {
    operand.as_phys_reg() == Some(scope.subtarget().get_exec())
}

/// Returns the lane mask `operand` as a condition in a lane that is active at the root.
pub(super) fn read_condition(scope: &Scope, operand_ref: OperandRef, operand: Operand) -> Value {
    let (lanes, user) = (scope.subtarget().get_wave_size(), scope.func.get_instr(operand_ref.instr));
    if is_exec(scope, operand)
        && scope.get_exec_regions().is_exec_exact()
        && scope.get_exec_regions().covers_lanes(user, scope.root)
    {
        return Value::of(1, 1);
    }
    let mask = read_operand(scope, operand_ref, operand, lanes);
    let origin = match mask.origin {
        ValueOrigin::Constant(bits) if bits == 0 || u128::from(bits) == get_low_bits_mask(lanes) => {
            ValueOrigin::Constant(bits & 1)
        }
        ValueOrigin::Constant(_) => ValueOrigin::Fixed(operand_ref),
        origin => origin,
    };
    Value { bits: 1, origin, original_operand: mask.original_operand }
}

/// Returns `bits` bits at `offset` of `value`, or `None` if they are out of range or `bits` is 1.
pub(super) fn extract_bits(scope: &Scope, value: Value, offset: u32, bits: u32) -> Option<Value> {
    (offset + bits <= value.bits && bits > 1).then_some(())?;
    let original_operand = value.original_operand.and_then(Operand::as_reg);
    let original_operand = if offset == 0 && value.bits <= 32 {
        original_operand
    } else {
        original_operand.and_then(|reg_operand| reg_operand.get_sub_reg(SubReg::from_bit_range(offset, bits)?))
    };
    let origin = match value.origin {
        _ if bits == value.bits => return Some(value),
        ValueOrigin::Constant(constant) => extract_constant_bits(constant as i64, offset, bits),
        ValueOrigin::Reg(vreg, start) => trace_origin(scope, vreg, start + offset, bits),
        ValueOrigin::Planned(step, start) => ValueOrigin::Planned(step, start + offset),
        ValueOrigin::Scc(_) | ValueOrigin::Fixed(_) => return None,
    };
    Some(Value { bits, origin, original_operand: original_operand.map(Operand::Reg) })
}

/// Returns the low and high dwords of the 64-bit `value`.
pub(super) fn split_halves(scope: &Scope, value: Value) -> Option<[Value; 2]> {
    Some([extract_bits(scope, value, 0, 32)?, extract_bits(scope, value, 32, 32)?])
}

/// Returns the 64-bit value `high:low` if it is a constant or two aligned dwords of one register.
pub(super) fn match_register_pair([low, high]: [Value; 2]) -> Option<Value> {
    match (low.origin, high.origin) {
        (ValueOrigin::Constant(low), ValueOrigin::Constant(high)) => Some(Value::of(high << 32 | low, 64)),
        (ValueOrigin::Reg(vreg, offset), next) if offset % 64 == 0 && next == ValueOrigin::Reg(vreg, offset + 32) => {
            Some(Value::new(low.origin, 64))
        }
        _ => None,
    }
}

/// Returns the full 32-bit register whose low bits are `value`.
pub(super) fn get_containing_dword(scope: &Scope, value: Value) -> Option<Value> {
    let original =
        value.original_operand?.as_reg().filter(|&original| scope.func.get_bit_width(original) == Some(32))?;
    let operand_ref =
        if let ValueOrigin::Fixed(operand_ref) = value.origin { operand_ref } else { scope.root.get_operand_ref(0) };
    Some(read_operand(scope, operand_ref, original.into(), 32))
}

/// Returns the constant in the root's virtual register, if the root is a copy, move or `REG_SEQUENCE` of constants.
pub(super) fn get_constant_result(scope: &Scope) -> Option<u64> {
    let vreg = scope.root.get_dst_vreg().filter(|&vreg| scope.func.get_vreg_flags(vreg).is_none())?;
    let bits = scope.func.get_bit_width(vreg).filter(|bits| (16..=64).contains(bits))?;
    Value::new(trace_origin(scope, vreg, 0, bits), bits).constant()
}
