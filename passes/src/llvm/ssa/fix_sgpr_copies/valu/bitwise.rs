//! Lowerings of logic, bit count, bit-field and pack instructions.

use mir::target::{OpName, Opcode, RegClass, class, feature, op, sub};
use mir::{Function, InstrBuilder, Operand, RegOperand, VReg};
use smallvec::SmallVec;

use super::super::constants::get_bfe_offset_and_width;
use super::super::emit::{build_reg_sequence, copy_to_new_vgpr};
use super::super::legalize::legalize_generic_operand;
use super::super::reg_classes::{get_size_in_bits, is_scalar_operand, is_vector_operand};
use super::expansion::{Expansion, get_half_operand, make_kill_operand};

/// Returns the size of the first source operand.
fn get_source_bits(expansion: &Expansion) -> u32 {
    expansion
        .get_original_instr()
        .get_required_reg_class(expansion.func.get_desc(expansion.opcode).get_def_count())
        .map_or(32, RegClass::get_bit_width)
}

/// Enqueues `opcode32` or `opcode64`, according to `size`.
fn enqueue_scalar_by_size(
    expansion: &mut Expansion,
    size: u32,
    opcode32: Opcode,
    opcode64: Opcode,
    sources: &[Operand],
) -> VReg {
    let (opcode, class) = if size == 64 { (opcode64, class::SREG_64) } else { (opcode32, class::SREG_32) };
    expansion.enqueue_scalar_instr(opcode, class, sources)
}

pub(super) fn lower_scalar_move(expansion: &mut Expansion) -> VReg {
    copy_to_new_vgpr(expansion.func, expansion.get_insert_point(), expansion.sources[0], get_source_bits(expansion))
}

/// Applies the 32-bit scalar `opcode` to each half of the sources. The counterpart of LLVM's `splitScalar64BitUnaryOp`
/// and `splitScalar64BitBinaryOp`.
pub(super) fn split_scalar_64bit_op(expansion: &mut Expansion, opcode: Opcode) -> VReg {
    let sources = expansion.sources.clone();
    let extract_halves = |expansion: &mut Expansion, index| {
        sources.iter().map(|&source| expansion.extract_subreg_or_imm(source, index)).collect::<SmallVec<_, 2>>()
    };
    let low_sources = extract_halves(expansion, sub::SUB0);
    // For a unary operation, llc emits the low result before it extracts the high half.
    let early_low = (sources.len() == 1).then(|| expansion.enqueue_scalar_instr(opcode, class::VGPR_32, &low_sources));
    let high_sources = extract_halves(expansion, sub::SUB1);
    let low = early_low.unwrap_or_else(|| expansion.enqueue_scalar_instr(opcode, class::VGPR_32, &low_sources));
    let high = expansion.enqueue_scalar_instr(opcode, class::VGPR_32, &high_sources);
    if opcode == op::S_BREV_B32 { expansion.merge_halves(high, low) } else { expansion.merge_halves(low, high) }
}

/// Lowers `S_NAND_B32` and `S_NOR_B32`.
pub(super) fn split_scalar_not_binop(expansion: &mut Expansion) -> VReg {
    let opcode = if expansion.opcode == op::S_NAND_B32 { op::S_AND_B32 } else { op::S_OR_B32 };
    let uninverted = expansion.enqueue_scalar_instr(opcode, class::SREG_32, &expansion.sources.clone());
    expansion.enqueue_scalar_instr(op::S_NOT_B32, class::SREG_32, &[uninverted.into()])
}

/// Lowers `S_ANDN2_B32` and `S_ORN2_B32`.
pub(super) fn split_scalar_binop_n2(expansion: &mut Expansion) -> VReg {
    let opcode = if expansion.opcode == op::S_ANDN2_B32 { op::S_AND_B32 } else { op::S_OR_B32 };
    let inverse = expansion.enqueue_scalar_instr(op::S_NOT_B32, class::SREG_32_XM0, &[expansion.sources[1]]);
    expansion.enqueue_scalar_instr(opcode, class::SREG_32_XM0, &[expansion.sources[0], inverse.into()])
}

/// Lowers `S_XNOR_B32`. Since `~(x ^ y) = ~x ^ y = x ^ ~y`, the NOT can remain on the SALU if either source is scalar.
pub(super) fn lower_scalar_xnor(expansion: &mut Expansion) -> VReg {
    let mut sources = [expansion.sources[0], expansion.sources[1]];
    if expansion.get_subtarget().has_feature(feature::DL_INSTS) {
        let operand_refs = [1, 2].map(|index| expansion.get_original_instr().get_operand_ref(index));
        for operand_ref in operand_refs {
            legalize_generic_operand(expansion.func, operand_ref, class::VGPR_32);
        }
        return expansion
            .emit_valu(op::V_XNOR_B32_e64, operand_refs.map(|operand_ref| expansion.func.get_operand(operand_ref)));
    }
    match sources.iter().position(|&source| is_scalar_operand(expansion.func, source)) {
        Some(scalar) => {
            sources[scalar] = expansion.emit_salu(op::S_NOT_B32, class::SREG_32, &[sources[scalar]]).into();
            expansion.enqueue_scalar_instr(op::S_XOR_B32, class::SREG_32, &sources)
        }
        None => {
            let uninverted = expansion.enqueue_scalar_instr(op::S_XOR_B32, class::SREG_32, &sources);
            expansion.enqueue_scalar_instr(op::S_NOT_B32, class::SREG_32, &[uninverted.into()])
        }
    }
}

/// Lowers `S_XNOR_B64` without `V_XNOR_B32`, to one scalar NOT and two vector XORs.
pub(super) fn split_scalar_64bit_xnor(expansion: &mut Expansion) -> VReg {
    let (first, second) = (expansion.sources[0], expansion.sources[1]);
    let (inverted, other) = if is_vector_operand(expansion.func, first) { (second, first) } else { (first, second) };
    let inverse = if is_vector_operand(expansion.func, inverted) {
        expansion.enqueue_scalar_instr(op::S_NOT_B64, class::SREG_64, &[inverted])
    } else {
        expansion.emit_salu(op::S_NOT_B64, class::SREG_64, &[inverted])
    };
    expansion.enqueue_scalar_instr(op::S_XOR_B64, class::SREG_64, &[inverse.into(), other])
}

/// Lowers a count or search of zero bits to the same operation on the one bits of the complement.
pub(super) fn lower_zero_bit_count_op(expansion: &mut Expansion) -> VReg {
    let inverse = enqueue_scalar_by_size(
        expansion,
        get_source_bits(expansion),
        op::S_NOT_B32,
        op::S_NOT_B64,
        &[expansion.sources[0]],
    );
    let opcode = match expansion.opcode {
        op::S_BCNT0_I32_B32 => op::S_BCNT1_I32_B32,
        op::S_BCNT0_I32_B64 => op::S_BCNT1_I32_B64,
        op::S_FF0_I32_B32 => op::S_FF1_I32_B32,
        _ => op::S_FF1_I32_B64,
    };
    expansion.enqueue_scalar_instr(opcode, class::SREG_32, &[inverse.into()])
}

fn split_source(expansion: &mut Expansion) -> [Operand; 2] {
    [sub::SUB0, sub::SUB1].map(|index| expansion.extract_subreg_or_imm(expansion.sources[0], index))
}

pub(super) fn split_scalar_64bit_bcnt(expansion: &mut Expansion) -> VReg {
    let [low, high] = split_source(expansion);
    let low_count = expansion.emit_valu(op::V_BCNT_U32_B32_e64, [low, 0.into()]);
    expansion.emit_valu(op::V_BCNT_U32_B32_e64, [high, low_count.into()])
}

/// Lowers a 64-bit bit search. The 32-bit search returns -1 for zero, so the result is the unsigned minimum over both
/// halves, with 32 added for the half that is searched second.
pub(super) fn split_scalar_64bit_count_op(expansion: &mut Expansion) -> VReg {
    let is_ctlz = expansion.opcode == op::S_FLBIT_I32_B64;
    let [low, high] = split_source(expansion)
        .map(|half| expansion.emit_valu(if is_ctlz { op::V_FFBH_U32_e32 } else { op::V_FFBL_B32_e32 }, [half]));
    let (first_half, second_half) = if is_ctlz { (high, low) } else { (low, high) };
    // Both the clamped add and the OR preserve -1.
    let add = if expansion.get_subtarget().has_feature(feature::ADD_NO_CARRY_INSTS) {
        expansion.func.build_instr(op::V_ADD_U32_e64).with_operand(OpName::Clamp, 1)
    } else {
        expansion.func.build_instr(op::V_OR_B32_e64)
    };
    let second_half = expansion.emit_instr(add.with_sources([second_half.into(), 32.into()]));
    expansion.emit_valu(op::V_MIN_U32_e64, [second_half.into(), first_half.into()])
}

pub(super) fn lower_scalar_64bit_bfm(expansion: &mut Expansion) -> VReg {
    let high_mask =
        expansion.enqueue_scalar_instr(op::S_LSHL_B64, class::SREG_64, &[(-1).into(), expansion.sources[0]]);
    let low_mask = expansion.enqueue_scalar_instr(op::S_NOT_B64, class::SREG_64, &[high_mask.into()]);
    expansion.enqueue_scalar_instr(op::S_LSHL_B64, class::SREG_64, &[low_mask.into(), expansion.sources[1]])
}

pub(super) fn lower_scalar_bitset(expansion: &mut Expansion) -> VReg {
    let size = expansion.get_original_instr().get_required_reg_class(0).map_or(32, RegClass::get_bit_width);
    let bit = enqueue_scalar_by_size(
        expansion,
        size,
        op::S_LSHL_B32,
        op::S_LSHL_B64,
        &[1.into(), expansion.get_named_operand(OpName::Src0)],
    );
    let (opcode32, opcode64) = if matches!(expansion.opcode, op::S_BITSET1_B32 | op::S_BITSET1_B64) {
        (op::S_OR_B32, op::S_OR_B64)
    } else {
        (op::S_ANDN2_B32, op::S_ANDN2_B64)
    };
    let old = expansion.get_named_operand(OpName::SdstIn).as_use();
    enqueue_scalar_by_size(expansion, size, opcode32, opcode64, &[old, bit.into()])
}

pub(super) fn lower_scalar_bitcmp(expansion: &mut Expansion) -> VReg {
    let (mut dword, mut position) = (expansion.sources[0], expansion.sources[1]);
    if get_source_bits(expansion) == 64 {
        let shifted = expansion.enqueue_scalar_instr(op::S_LSHR_B64, class::SREG_64, &[dword, position]);
        (dword, position) = (get_half_operand(shifted.into(), sub::SUB0), 0.into());
    }
    let bit = expansion.emit_valu(op::V_BFE_U32_e64, [dword, position, 1.into()]);
    let expected_bit = matches!(expansion.opcode, op::S_BITCMP1_B32 | op::S_BITCMP1_B64);
    expansion.emit_valu(op::V_CMP_EQ_U32_e64, [bit.into(), i64::from(expected_bit).into()])
}

/// Builds a bit-field extract of the 32-bit `source`. The width operand of `V_BFE` has 5 bits, so a `width` of 32 or
/// more needs a shift or a copy.
fn build_bfe(func: &Function, is_signed: bool, source: Operand, offset: i64, width: i64) -> InstrBuilder {
    match (width, is_signed) {
        (..32, true) => func.build_instr(op::V_BFE_I32_e64).with_sources([source, offset.into(), width.into()]),
        (..32, false) => func.build_instr(op::V_BFE_U32_e64).with_sources([source, offset.into(), width.into()]),
        _ if offset % 32 == 0 && source.as_reg().is_some() => {
            func.build_instr(op::COPY).add_operand(0).add_operand(source)
        }
        (_, true) => func.build_instr(op::V_ASHRREV_I32_e64).with_sources([offset.into(), source]),
        (_, false) => func.build_instr(op::V_LSHRREV_B32_e64).with_sources([offset.into(), source]),
    }
}

pub(super) fn lower_scalar_bfe(expansion: &mut Expansion) -> VReg {
    let (offset, width) = get_bfe_offset_and_width(expansion.get_original_instr())
        .unwrap_or((0, if expansion.opcode == op::S_SEXT_I32_I8 { 8 } else { 16 }));
    let new = build_bfe(expansion.func, expansion.opcode != op::S_BFE_U32, expansion.sources[0], offset, width);
    let new = expansion.copy_original_flags(new);
    expansion.emit_instr(new)
}

pub(super) fn split_scalar_64bit_bfe(expansion: &mut Expansion) -> VReg {
    let (is_signed, mut source) = (expansion.opcode == op::S_BFE_I64, expansion.sources[0]);
    let (mut offset, width) = get_bfe_offset_and_width(expansion.get_original_instr()).unwrap_or((0, 64));
    if offset > 0 && offset + width > 32 {
        source = expansion
            .enqueue_scalar_instr(
                if is_signed { op::S_ASHR_I64 } else { op::S_LSHR_B64 },
                class::SREG_64,
                &[source, offset.into()],
            )
            .into();
        offset = 0;
    }
    let extract_field = |expansion: &mut Expansion, index, offset, width| match get_half_operand(source, index) {
        Operand::Reg(full_reg) if width >= 32 => full_reg,
        half => expansion.emit_instr(build_bfe(expansion.func, is_signed, half, offset, width)).into(),
    };
    let low: RegOperand = extract_field(expansion, sub::SUB0, offset, width);
    let high = match (width, is_signed) {
        (33.., _) => extract_field(expansion, sub::SUB1, 0, width - 32),
        (_, true) => expansion
            .emit_valu(if width < 32 { op::V_ASHRREV_I32_e32 } else { op::V_ASHRREV_I32_e64 }, [31.into(), low.into()])
            .into(),
        (_, false) => expansion.emit_valu(op::V_MOV_B32_e32, [0.into()]).into(),
    };
    expansion.merge_halves(low, high)
}

pub(super) fn move_pack_to_valu(expansion: &mut Expansion) -> VReg {
    let (first, second) = (expansion.sources[0], expansion.sources[1]);
    let uses_high_half = [
        matches!(expansion.opcode, op::S_PACK_HL_B32_B16 | op::S_PACK_HH_B32_B16),
        matches!(expansion.opcode, op::S_PACK_LH_B32_B16 | op::S_PACK_HH_B32_B16),
    ];
    if expansion.get_subtarget().uses_true16() {
        let [low, high] = [0, 1].map(|index| {
            let full_reg = expansion.materialize_in_vgpr(expansion.sources[index]);
            let half = full_reg.get_sub_reg(if uses_high_half[index] { sub::HI16 } else { sub::LO16 });
            half.filter(|_| get_size_in_bits(expansion.func, full_reg) == 32).unwrap_or(full_reg)
        });
        let result = expansion.create_vgpr(32);
        expansion.func.insert(
            expansion.get_insert_point(),
            build_reg_sequence(expansion.func, result, [(low, sub::LO16), (high, sub::HI16)]),
        );
        return result;
    }
    let materialize_imm = |expansion: &mut Expansion, value: i64| {
        make_kill_operand(expansion.emit_valu(op::V_MOV_B32_e32, [value.into()]))
    };
    let low = match uses_high_half {
        [false, true] => {
            let low_bits = materialize_imm(expansion, 0xffff);
            return expansion.emit_valu(op::V_BFI_B32_e64, [low_bits, first, second]);
        }
        [false, false] => {
            let low_bits = materialize_imm(expansion, 0xffff);
            expansion.emit_valu(op::V_AND_B32_e64, [low_bits, first])
        }
        [true, _] => expansion.emit_valu(op::V_LSHRREV_B32_e64, [16.into(), first]),
    };
    if uses_high_half[1] {
        let high_bits = materialize_imm(expansion, 0xffff_0000);
        expansion.emit_valu(op::V_AND_OR_B32_e64, [second, high_bits, make_kill_operand(low)])
    } else {
        expansion.emit_valu(op::V_LSHL_OR_B32_e64, [second, 16.into(), make_kill_operand(low)])
    }
}
