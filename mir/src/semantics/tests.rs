use super::*;
use crate::target::{Flag, OpName, Opcode, OperandKind, Os, Release, Subtarget};
use crate::{Function, InsertPoint};

/// Decodes an instruction with new virtual registers as sources. Immediate fields that are not in `fields` are 0.
fn decode_opcode(cpu: &str, name: &str, fields: &[(OpName, i64)]) -> Option<Alu> {
    let mut func = Function::new("f", Subtarget::new(Release::NEWEST, Os::Unknown, cpu, "").unwrap());
    let (block, opcode) = (func.push_block(), Opcode::from_name(name).unwrap());
    let mut new_instr = func.build_instr(opcode);
    for (index, info) in func.get_desc(opcode).iter_operands().enumerate() {
        let class =
            info.get_reg_class(&func.subtarget).and_then(|class| class.get_allocatable_class(func.get_release()));
        let vreg = func.create_vreg(class.unwrap_or(crate::target::class::VGPR_32));
        let field = fields.iter().find(|field| Some(field.0) == info.get_name()).map(|field| field.1);
        new_instr = match (field, info.get_kind(), info.get_name()) {
            _ if index < func.get_desc(opcode).get_def_count() => new_instr.add_def(vreg),
            (Some(value), _, Some(name)) => new_instr.with_operand(name, value),
            (_, OperandKind::Imm | OperandKind::Modifiers, Some(name)) => new_instr.with_operand(name, 0),
            (_, _, Some(name)) => new_instr.with_operand(name, vreg),
            _ => new_instr.add_operand(vreg),
        };
    }
    let id = func.insert(InsertPoint::End(block), new_instr);
    Alu::from_instr(func.get_instr(id))
}

fn evaluate_opcode(name: &str, fields: &[(OpName, i64)], values: &[u128]) -> Option<(u128, Option<bool>)> {
    let func = Function::new("f", Subtarget::new(Release::NEWEST, Os::Unknown, "gfx900", "").unwrap());
    decode_opcode("gfx900", name, fields)
        .unwrap()
        .evaluate(&func, values)
        .map(|fold_result| (fold_result.value, fold_result.flag))
}

#[test]
fn computes_scc_per_scalar_opcode() {
    assert_eq!(evaluate_opcode("S_ADD_U32", &[], &[0xffff_ffff, 1]), Some((0, Some(true))));
    assert_eq!(evaluate_opcode("S_ADD_I32", &[], &[0xffff_ffff, 1]), Some((0, Some(false))));
    assert_eq!(evaluate_opcode("S_ADD_I32", &[], &[0x7fff_ffff, 1]), Some((0x8000_0000, Some(true))));
    assert_eq!(evaluate_opcode("S_SUBB_U32", &[], &[5, 5, 1]), Some((0xffff_ffff, Some(true))));
    assert_eq!(evaluate_opcode("S_AND_B64", &[], &[1 << 40, 3 << 40]), Some((1 << 40, Some(true))));
    assert_eq!(evaluate_opcode("S_MIN_I32", &[], &[3, 0xffff_ffff]), Some((0xffff_ffff, Some(false))));
    assert_eq!(evaluate_opcode("S_LSHL2_ADD_U32", &[], &[0x4000_0001, 2, 1]), Some((5, Some(true))));
    assert_eq!(evaluate_opcode("S_MUL_I32", &[], &[3, 5]), Some((15, None)));
    assert_eq!(evaluate_opcode("S_ADD_U64_PSEUDO", &[], &[0xffff_ffff, 1]), Some((1 << 32, None)));
}

#[test]
fn decodes_sources_in_operation_order() {
    let get_source_indices = |name| {
        decode_opcode("gfx900", name, &[])
            .unwrap()
            .sources
            .iter()
            .map(|source| source.index.unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(get_source_indices("V_LSHLREV_B32_e64"), [2, 1]);
    assert_eq!(get_source_indices("V_CNDMASK_B32_e64"), [4, 2, 5]);
    assert_eq!(get_source_indices("V_CNDMASK_B32_e32"), [2, 1, 3]);
    assert_eq!(get_source_indices("S_CSELECT_B32"), [1, 2, 3]);
}

#[test]
fn evaluates_bit_field_widths_per_alu_type() {
    assert_eq!(evaluate_opcode("S_BFE_U32", &[], &[0xdead_beef, 32 << 16]), Some((0xdead_beef, Some(true))));
    assert_eq!(evaluate_opcode("V_BFE_U32_e64", &[], &[0xdead_beef, 0, 32]), Some((0, None)));
    assert_eq!(evaluate_opcode("V_BFE_I32_e64", &[], &[0x8000, 8, 8]), Some((0xffff_ff80, None)));
    assert_eq!(
        evaluate_opcode("V_PERM_B32_e64", &[], &[0x1122_3344, 0x5566_8788, 0x0c08_0400]),
        Some((0x00ff_4488, None))
    );
}

#[test]
fn applies_modifiers_and_operand_selects() {
    let (one, two) = (1f32.to_bits().into(), 2f32.to_bits().into());
    assert_eq!(evaluate_opcode("V_ADD_F32_e64", &[(OpName::Src0Modifiers, 1)], &[one, two]), Some((one, None)));
    assert_eq!(evaluate_opcode("V_ADD_F32_e64", &[(OpName::Clamp, 1)], &[one, two]), Some((one, None)));
    assert_eq!(evaluate_opcode("V_SUB_U32_e64", &[(OpName::Clamp, 1)], &[1, 2]), Some((0, None)));
    let swapped_op_sel = [(OpName::Src0Modifiers, 4), (OpName::Src1Modifiers, 8)];
    assert_eq!(
        evaluate_opcode("V_PK_ADD_U16", &swapped_op_sel, &[0x0001_0002, 0x0010_0020]),
        Some((0x0012_0021, None))
    );
    let sdwa = [(OpName::Src0Modifiers, 16), (OpName::Src0Sel, 1), (OpName::Src1Sel, 6), (OpName::DstSel, 5)];
    assert_eq!(evaluate_opcode("V_ADD_U32_sdwa", &sdwa, &[0xff00, 3]), Some((0x2_0000, None)));
}

#[test]
fn defines_high_half_per_generation() {
    let get_known_mask = |cpu, name| decode_opcode(cpu, name, &[]).unwrap().result.unwrap().get_known_mask();
    assert_eq!(get_known_mask("gfx803", "V_ADD_F16_e64"), 0xffff_ffff);
    assert_eq!(get_known_mask("gfx900", "V_ADD_F16_e64"), 0xffff_ffff);
    assert_eq!(get_known_mask("gfx900", "V_FMA_F16_gfx9_e64"), 0xffff);
    assert_eq!(get_known_mask("gfx1030", "V_ADD_F16_e64"), 0xffff);

    let get_unused_bits = |cpu, name| decode_opcode(cpu, name, &[]).unwrap().result.unwrap().unused_bits;
    assert_eq!(get_unused_bits("gfx900", "V_CVT_U16_F16_e64"), UnusedBits::Undefined);
    assert_eq!(get_unused_bits("gfx900", "V_MAC_F16_e64"), UnusedBits::Preserved);
    assert_eq!(get_unused_bits("gfx1030", "V_CVT_U16_F16_e64"), UnusedBits::Preserved);
}

#[test]
fn rejects_inexact_folds_and_unsupported_opcodes() {
    assert_eq!(evaluate_opcode("V_RCP_F32_e32", &[], &[0x4040_0000]), None);
    assert_eq!(evaluate_opcode("V_ADD_F32_e32", &[], &[0x7fc0_0001, 0]), None);
    assert_eq!(evaluate_opcode("V_MUL_F32_e32", &[], &[0x7f80_0000, 0]), None);
    assert!(decode_opcode("gfx900", "V_ADD_U32_dpp", &[]).is_none());
    assert!(decode_opcode("gfx900", "V_MOV_B32_indirect_read", &[]).is_none());
    assert!(decode_opcode("gfx900", "S_AND_SAVEEXEC_B64", &[]).is_none());
}

#[test]
fn rounds_f16_to_nearest_even() {
    for half in (0..0x7c00).chain(0x8000..0xfc00) {
        let (number, next) = (decode_float(half, 16), decode_float(half + 1, 16));
        assert_eq!(encode_float(number, 16), half);
        assert_eq!(encode_float((number + next) / 2.0, 16), (half + 1) & !1);
    }
}

#[test]
fn matches_host_overflow_and_saturation_at_8_bits() {
    for (a, b) in itertools::iproduct!(0..=255u8, 0..=255u8) {
        let sources = [a.into(), b.into(), 0];
        let compute_value = |op| Operation::new(op, 8).compute_result(sources) as u8;
        let has_overflow = |op, sign| Operation::new(op, 8).compute_flag(FlagRule::Overflow(sign), sources, 0);
        assert_eq!(compute_value(Op::AddSat(Signedness::Unsigned)), a.saturating_add(b));
        assert_eq!(compute_value(Op::AddSat(Signedness::Signed)) as i8, (a as i8).saturating_add(b as i8));
        assert_eq!(compute_value(Op::SubSat(Signedness::Signed)) as i8, (a as i8).saturating_sub(b as i8));
        assert_eq!(has_overflow(Op::Sub, Signedness::Unsigned), a < b);
        assert_eq!(has_overflow(Op::Mul, Signedness::Unsigned), a.overflowing_mul(b).1);
        assert_eq!(has_overflow(Op::Mul, Signedness::Signed), (a as i8).overflowing_mul(b as i8).1);
    }
}

#[test]
fn decodes_all_encodings_of_known_families() {
    let should_decode = |opcode: &Opcode| {
        let is_supported = !opcode.has_property(Flag::Dpp)
            && opcode.get_desc(Release::NEWEST).iter_implicit_defs().all(|def| !def.name().starts_with("exec"));
        let semantics = machine::get_family_semantics(opcode.get_family());
        opcode.has_property(Flag::Pseudo)
            && opcode.exists_in(Release::NEWEST)
            && is_supported
            && semantics.is_some()
            && !["DIV_FMAS", "indirect", "PK_FMAC"].iter().any(|substring| opcode.name().contains(substring))
    };
    let fails_to_decode = |opcode: &Opcode| decode_opcode("gfx1030", opcode.name(), &[(OpName::Src0Sel, 6)]).is_none();
    let failures: Vec<_> = Opcode::iter_all().filter(should_decode).filter(fails_to_decode).collect();
    assert_eq!(failures, []);
}
