//! Rewrites flat accesses at constant distances from one pointer to use one address, the anchor, and immediate offsets.

use mir::analysis::Analyses;
use mir::legality::constrain_operand_classes;
use mir::target::{Flag, OpName, Opcode, RegFile, ValueType, class, feature, op, sub};
use mir::{BlockId, Function, InsertPoint, Instr, InstrId, Operand, RegFlags, RegOperand, VReg};
use rustc_hash::FxHashMap;

use crate::Context;

/// The maximum number of later accesses that are considered for one anchor.
const MAX_CANDIDATES: usize = 512;

/// A flat access without an immediate offset, whose address is `base + offset`.
#[derive(Clone, Copy)]
struct OffsetAccess {
    id: InstrId,
    /// The low and high halves.
    base: [RegOperand; 2],
    offset: i64,
    /// Whether the access already uses an anchor.
    is_rewritten: bool,
}

/// Splits the sources of the add `instr` into a register and a constant.
fn split_sources(instr: Instr, get_constant: impl Fn(Operand) -> Option<i64>) -> Option<(RegOperand, i64)> {
    let (a, b) = (instr.get_named_operand(OpName::Src0)?, instr.get_named_operand(OpName::Src1)?);
    let (base, constant) = get_constant(a).map(|constant| (b, constant)).or_else(|| Some((a, get_constant(b)?)))?;
    let base =
        base.as_reg().filter(|base| base.reads_reg() && base.reg.as_vreg().is_some() && !instr.has_modifiers())?;
    Some((base.as_use(), constant))
}

impl OffsetAccess {
    fn from_instr(instr: Instr, analyses: &Analyses) -> Option<OffsetAccess> {
        let func = instr.func;
        let is_flat = instr.has_property(Flag::Flat) && !instr.has_property(Flag::FlatScratch);
        // A load to LDS adds the offset to both of its addresses.
        (is_flat
            && instr.get_named_operand(OpName::Offset)? == 0.into()
            && !instr.opcode().name().contains("LDS")
            && !instr.is_in_bundle())
        .then_some(())?;
        let get_def = |operand: Operand, opcode| {
            let vreg = operand.as_reg().filter(|used| used.reads_reg())?.as_full_vreg()?;
            func.get_vreg_def(vreg).filter(|def| def.opcode() == opcode && def.get_dst_vreg() == Some(vreg))
        };
        let sequence = get_def(instr.get_named_operand(OpName::Vaddr)?, op::REG_SEQUENCE)?;
        let &[_, low, low_sub, high, high_sub] = sequence.operands() else { return None };
        let (low, high) = (get_def(low, op::V_ADD_CO_U32_e64)?, get_def(high, op::V_ADDC_U32_e64)?);
        let carry =
            high.get_named_operand(OpName::Src2).filter(|carry| carry.as_vreg().is_some() && !carry.is_undef())?;
        ([low_sub, high_sub] == [sub::SUB0.into(), sub::SUB1.into()]
            && carry.is_same_as(low.get_named_operand(OpName::Sdst)?))
        .then_some(())?;
        let get_constant =
            |operand: Operand| operand.as_imm().or_else(|| get_def(operand, op::S_MOV_B32)?.get_operand(1).as_imm());
        let ((base_low, offset_low), (base_high, offset_high)) =
            (split_sources(low, get_constant)?, split_sources(high, Operand::as_imm)?);
        let epochs = analyses.get_exec_epochs(func);
        // The sum is recomputed at the access.
        let is_recomputable = [low, high].iter().all(|&add| epochs.preserves_uses(add, instr.get_block()));
        let offset = offset_high << 32 | i64::from(offset_low as u32);
        is_recomputable.then_some(OffsetAccess {
            id: instr.id,
            base: [base_low, base_high],
            offset,
            is_rewritten: false,
        })
    }
}

pub(super) fn share_base_addresses(func: &mut Function, context: &mut Context, analyses: &Analyses, block: BlockId) {
    let mut groups = FxHashMap::<(Opcode, [RegOperand; 2]), Vec<OffsetAccess>>::default();
    // The key and the index in its group of each access, in program order.
    let mut order = Vec::new();
    for instr in func.iter_instrs(block).take_while(|_| func.subtarget.has_feature(feature::FLAT_INST_OFFSETS)) {
        if let Some(access) = OffsetAccess::from_instr(instr, analyses) {
            let group = groups.entry((instr.opcode(), access.base)).or_default();
            order.push(((instr.opcode(), access.base), group.len()));
            group.push(access);
        }
    }
    for (key, index) in order {
        groups.get_mut(&key).and_then(|group| rewrite_to_anchor(func, context, analyses, &mut group[index..]));
    }
}

/// Selects as the anchor the address among `accesses` that is the farthest from the first one and within its reach.
/// Rewrites every access that can reach it.
fn rewrite_to_anchor(
    func: &mut Function,
    context: &mut Context,
    analyses: &Analyses,
    accesses: &mut [OffsetAccess],
) -> Option<()> {
    let first = Some(accesses[0]).filter(|first| !first.is_rewritten && first.offset != 0)?;
    let (instr, epochs) = (func.get_instr(first.id), analyses.get_exec_epochs(func));
    let (opcode, subtarget) = (instr.opcode(), func.subtarget);
    let is_reachable =
        |access: &OffsetAccess, anchor: i64| subtarget.is_flat_offset_legal(opcode, access.offset.wrapping_sub(anchor));
    let candidate_count = accesses
        .iter()
        .take(MAX_CANDIDATES)
        .take_while(|access| epochs.has_run_in_active_lanes(instr, func.get_instr(access.id)))
        .count();
    let candidates =
        accesses[..candidate_count].iter().filter(|access| !access.is_rewritten && access.offset != first.offset);
    let anchors = candidates.map(|access| access.offset).filter(|&anchor| is_reachable(&first, anchor));
    let anchor = anchors.rev().max_by_key(|&anchor| first.offset.abs_diff(anchor))?;
    // The add with carry reads the carry and each constant that is not inline over the constant bus.
    let needs_register = |value: i64| !subtarget.is_inline_constant((value as i32).into(), ValueType::I32);
    let bus_uses = [0, 1].map(|half| {
        half + usize::from(func.is_sgpr(first.base[half].reg)) + usize::from(needs_register(anchor >> (32 * half)))
    });
    (bus_uses.iter().all(|&count| count <= subtarget.get_constant_bus_limit(op::V_ADDC_U32_e64))
        && context.fire("shared-base"))
    .then_some(())?;

    let address = emit_wide_add(func, InsertPoint::Before(first.id), first.base, anchor, needs_register);
    for access in
        accesses[..candidate_count].iter_mut().filter(|access| !access.is_rewritten && is_reachable(access, anchor))
    {
        let instr = func.get_instr(access.id);
        let (vaddr, offset) =
            (instr.get_named_operand_ref(OpName::Vaddr)?, instr.get_named_operand_ref(OpName::Offset)?);
        func.set_operand(vaddr, address);
        func.set_operand(offset, access.offset.wrapping_sub(anchor));
        access.is_rewritten = true;
    }
    Some(())
}

/// Inserts `base + offset` at `position`, and returns the sum.
fn emit_wide_add(
    func: &mut Function,
    position: InsertPoint,
    base: [RegOperand; 2],
    offset: i64,
    needs_register: impl Fn(i64) -> bool,
) -> VReg {
    let addends = [offset, offset >> 32].map(|half| {
        let constant = Operand::Imm((half as i32).into());
        if !needs_register(half) {
            return constant;
        }
        let register = func.create_vreg(class::SREG_32);
        func.insert(position, func.build_instr(op::S_MOV_B32).add_def(register).add_operand(constant));
        register.into()
    });
    let [carry, unused_carry] =
        [(); 2].map(|()| RegOperand::new(func.create_vreg(func.subtarget.get_lane_mask_class())));
    let [low, high] = [(); 2].map(|()| func.create_vreg(class::VGPR_32));
    let sum = func.create_vreg(
        func.subtarget.get_class_for_bit_width(RegFile::Vector, 64).expect("there is a class of VGPR pairs"),
    );
    let instrs = [
        func.build_instr(op::V_ADD_CO_U32_e64).add_def(low).add_def(carry).with_sources([base[0].into(), addends[0]]),
        func.build_instr(op::V_ADDC_U32_e64)
            .add_def(high)
            .add_def(unused_carry.with_flags(RegFlags::DEAD))
            .with_sources([base[1].into(), addends[1], carry.with_flags(RegFlags::KILL).into()]),
        func.build_instr(op::REG_SEQUENCE).add_def(sum).add_operands([
            low.into(),
            sub::SUB0.into(),
            high.into(),
            Operand::from(sub::SUB1),
        ]),
    ];
    for instr in instrs {
        let id = func.insert(position, instr);
        constrain_operand_classes(func, id);
    }
    sum
}
