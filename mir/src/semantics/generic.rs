//! Decoding of elementwise generic instructions into an [`Alu`].

use smallvec::SmallVec;

use super::alu::{Alu, ConditionKind, Destination, FlagOutput, Source, SourceField, UnusedBits};
use super::op::Signedness::{Signed, Unsigned};
use super::op::{FlagRule, FloatOp, MinMaxKind, Op, Operation, RoundingMode, ZeroInputResult};
use crate::target::{Opcode, op::*};
use crate::{Instr, Operand, ScalarKind, Ty};

fn get_generic_op(opcode: Opcode) -> Option<Op> {
    Some(match opcode {
        G_CONSTANT | G_FCONSTANT | G_FNEG | G_FABS => Op::Mov,
        G_ZEXT | G_PTRTOINT | G_INTTOPTR => Op::Extend(Unsigned),
        G_SEXT | G_SEXT_INREG => Op::Extend(Signed),
        G_ANYEXT => Op::AnyExtend,
        G_TRUNC => Op::Truncate,
        G_SELECT => Op::Select,
        G_AND | G_PTRMASK => Op::And,
        G_OR => Op::Or,
        G_XOR => Op::Xor,
        G_SHL => Op::Shl,
        G_LSHR => Op::Lshr,
        G_ASHR => Op::Ashr,
        G_FSHL | G_ROTL => Op::FunnelLeft,
        G_FSHR | G_ROTR => Op::FunnelRight,
        G_UBFX => Op::Bfe(Unsigned),
        G_SBFX => Op::Bfe(Signed),
        G_BITREVERSE => Op::ReverseBits,
        G_BSWAP => Op::ReverseBytes,
        G_ADD | G_PTR_ADD | G_UADDO | G_SADDO => Op::Add,
        G_SUB | G_USUBO | G_SSUBO => Op::Sub,
        G_UADDE | G_SADDE => Op::AddCarry,
        G_USUBE | G_SSUBE => Op::SubBorrow,
        G_UADDSAT => Op::AddSat(Unsigned),
        G_SADDSAT => Op::AddSat(Signed),
        G_USUBSAT => Op::SubSat(Unsigned),
        G_SSUBSAT => Op::SubSat(Signed),
        G_USHLSAT => Op::ShlSat(Unsigned),
        G_SSHLSAT => Op::ShlSat(Signed),
        G_MUL | G_UMULO | G_SMULO | G_AMDGPU_S_MUL_U64_U32 | G_AMDGPU_S_MUL_I64_I32 => Op::Mul,
        G_UMULH => Op::MulHigh(Unsigned),
        G_SMULH => Op::MulHigh(Signed),
        G_AMDGPU_MAD_U64_U32 => Op::MadWide(Unsigned),
        G_AMDGPU_MAD_I64_I32 => Op::MadWide(Signed),
        G_UDIV => Op::Div(Unsigned),
        G_SDIV => Op::Div(Signed),
        G_UREM => Op::Rem(Unsigned),
        G_SREM => Op::Rem(Signed),
        G_ABS => Op::Abs,
        G_ABDU => Op::Distance(Unsigned),
        G_ABDS => Op::Distance(Signed),
        G_UMIN => Op::Min(Unsigned),
        G_SMIN => Op::Min(Signed),
        G_UMAX => Op::Max(Unsigned),
        G_SMAX => Op::Max(Signed),
        G_AMDGPU_UMIN3 => Op::Min3(Unsigned),
        G_AMDGPU_SMIN3 => Op::Min3(Signed),
        G_AMDGPU_UMAX3 => Op::Max3(Unsigned),
        G_AMDGPU_SMAX3 => Op::Max3(Signed),
        G_AMDGPU_UMED3 => Op::Med3(Unsigned),
        G_AMDGPU_SMED3 => Op::Med3(Signed),
        G_CTPOP => Op::CountBits(true),
        G_CTLZ => Op::LeadingZeros(ZeroInputResult::Width),
        G_CTLZ_ZERO_UNDEF | G_CTLZ_ZERO_POISON => Op::LeadingZeros(ZeroInputResult::Undefined),
        G_AMDGPU_FFBH_U32 => Op::LeadingZeros(ZeroInputResult::MinusOne),
        G_CTTZ => Op::TrailingZeros(ZeroInputResult::Width),
        G_CTTZ_ZERO_UNDEF | G_CTTZ_ZERO_POISON => Op::TrailingZeros(ZeroInputResult::Undefined),
        G_AMDGPU_FFBL_B32 => Op::TrailingZeros(ZeroInputResult::MinusOne),
        _ => Op::Float(get_generic_float_op(opcode)?),
    })
}

fn get_generic_float_op(opcode: Opcode) -> Option<FloatOp> {
    Some(match opcode {
        G_FADD => FloatOp::Add,
        G_FSUB => FloatOp::Sub,
        G_FMUL => FloatOp::Mul,
        G_FMA => FloatOp::Fma,
        G_FMAD => FloatOp::Mad,
        G_FDIV => FloatOp::Div,
        G_FMINNUM | G_FMINNUM_IEEE => FloatOp::MinOrMax(MinMaxKind::Min),
        G_FMAXNUM | G_FMAXNUM_IEEE => FloatOp::MinOrMax(MinMaxKind::Max),
        G_FMINIMUM => FloatOp::MinOrMax(MinMaxKind::Minimum),
        G_FMAXIMUM => FloatOp::MinOrMax(MinMaxKind::Maximum),
        G_AMDGPU_FMIN3 => FloatOp::NestedMinOrMax(MinMaxKind::Min, MinMaxKind::Min),
        G_AMDGPU_FMAX3 => FloatOp::NestedMinOrMax(MinMaxKind::Max, MinMaxKind::Max),
        G_AMDGPU_FMINIMUM3 => FloatOp::NestedMinOrMax(MinMaxKind::Minimum, MinMaxKind::Minimum),
        G_AMDGPU_FMAXIMUM3 => FloatOp::NestedMinOrMax(MinMaxKind::Maximum, MinMaxKind::Maximum),
        G_FFLOOR => FloatOp::Round(RoundingMode::Floor),
        G_FCEIL => FloatOp::Round(RoundingMode::Ceil),
        G_INTRINSIC_TRUNC => FloatOp::Round(RoundingMode::Trunc),
        G_FRINT | G_FNEARBYINT | G_INTRINSIC_ROUNDEVEN => FloatOp::Round(RoundingMode::NearestEven),
        G_FPEXT | G_FPTRUNC | G_FCANONICALIZE => FloatOp::Convert,
        G_UITOFP => FloatOp::FromInt(Unsigned),
        G_SITOFP => FloatOp::FromInt(Signed),
        G_FPTOUI => FloatOp::ToInt(Unsigned, RoundingMode::Trunc),
        G_FPTOSI => FloatOp::ToInt(Signed, RoundingMode::Trunc),
        G_FSQRT => FloatOp::Sqrt,
        G_AMDGPU_RCP_IFLAG => FloatOp::Rcp,
        _ => return None,
    })
}

pub(super) fn decode_generic_instr(instr: Instr) -> Option<Alu> {
    let (func, opcode) = (instr.func, instr.opcode());
    let get_operand_type = |index: usize| func.get_type(instr.operands().get(index)?.as_vreg()?);
    let op = match instr.operands().get(1)? {
        Operand::Predicate(predicate) => Op::Compare(*predicate),
        _ => get_generic_op(opcode)?,
    };
    let (ty, first_source_index) =
        (get_operand_type(0)?, instr.get_desc().get_def_count() + usize::from(op.is_compare()));
    let source_indices: SmallVec<usize, 3> = match opcode {
        G_SELECT => [2, 3, 1].into(),
        G_ROTL | G_ROTR => [1, 1, 2].into(),
        G_SEXT_INREG => SmallVec::from(&[1]),
        _ => (first_source_index..instr.get_desc().get_operand_count()).collect(),
    };
    let decode_source = |(position, index): (usize, usize)| {
        let (operand, operand_type) = (*instr.operands().get(index)?, get_operand_type(index).unwrap_or(ty));
        let is_condition = position == 2 && matches!(op, Op::Select | Op::AddCarry | Op::SubBorrow);
        let bits = match opcode {
            _ if is_condition => 1,
            G_SEXT_INREG => instr.operands().get(2)?.as_imm()?.try_into().ok()?,
            _ => operand_type.element_bits(),
        };
        let field = SourceField { neg: opcode == G_FNEG, abs: opcode == G_FABS, ..SourceField::from_width(bits) };
        let second =
            SourceField { offset: if operand_type.is_vector() { operand_type.element_bits() } else { 0 }, ..field };
        let condition = is_condition.then_some(ConditionKind::Value);
        let source = Source { index: Some(index), operand, bits, condition, fields: [field, second] };
        (1..=128).contains(&bits).then_some(source)
    };
    let sources: SmallVec<Source, 3> =
        source_indices.into_iter().enumerate().map(decode_source).collect::<Option<_>>()?;
    let (bits, result_bits) = (sources.first()?.bits, if op.is_compare() { 1 } else { ty.element_bits() });
    let is_float_width = |bits: u32| matches!(bits, 16 | 32 | 64);
    // The floating-point operations take every 16-bit value as a half.
    let has_bfloat =
        || (0..instr.operands().len()).filter_map(get_operand_type).any(|ty| ty.kind() == ScalarKind::Bfloat);
    if !(1..=128).contains(&result_bits)
        || op.is_float() && has_bfloat()
        || op.is_float() && !(is_float_width(bits) && (op.is_compare() || is_float_width(result_bits)))
    {
        return None;
    }
    let rule = match opcode {
        _ if op.is_compare() => Some(FlagRule::CompareTrue),
        G_SADDO | G_SSUBO | G_SADDE | G_SSUBE | G_SMULO => Some(FlagRule::Overflow(Signed)),
        G_AMDGPU_MAD_I64_I32 => Some(FlagRule::Negative),
        _ => (instr.get_desc().get_def_count() == 2).then_some(FlagRule::Overflow(Unsigned)),
    };
    let index = instr.get_desc().get_def_count() - 1;
    let flag = rule.zip(instr.get_reg(index)).map(|(rule, reg)| FlagOutput {
        rule,
        index,
        reg,
        condition: ConditionKind::Value,
    });
    let result = Destination {
        index: 0,
        reg: instr.get_dst()?,
        offset: 0,
        width: Ty::get_bit_width(ty),
        unused_bits: UnusedBits::None,
    };
    let mut mode = func.info.mode;
    mode.ieee = match opcode {
        G_AMDGPU_FMIN3 | G_AMDGPU_FMAX3 => mode.ieee && func.subtarget.has_ieee_mode(),
        _ => matches!(opcode, G_FMINNUM_IEEE | G_FMAXNUM_IEEE),
    };
    let operation = Operation { result_bits, mode, is_generic: true, ..Operation::new(op, bits) };
    Some(Alu {
        operation,
        element_count: ty.get_element_count().into(),
        sources,
        result: (!op.is_compare()).then_some(result),
        flag,
    })
}
