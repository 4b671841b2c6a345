//! Legalization of addresses and resource descriptors that have moved to VGPRs.

use mir::analysis::get_constant_operand;
use mir::legality::constrain_operand_classes;
use mir::target::{CPOL_SCALE_OFFSET, Generation, OpName, Opcode, Os, Relation, class, op, sub};
use mir::{CallingConv, Function, InsertPoint, Instr, InstrBuilder, InstrId, Operand, RegFlags, RegOperand, VReg};

use super::super::emit::build_reg_sequence;
use super::super::reg_classes::find_vector_operand;
use crate::Context;
use crate::utils::dead_code::erase_def_if_dead;

/// Converts a global or scratch access whose `saddr` is a VGPR, and whose vector offset is zero or absent, to the form
/// with only `vaddr`. Returns the new instruction.
pub(super) fn move_flat_addr_to_vgpr(func: &mut Function, context: &mut Context, id: InstrId) -> Option<InstrId> {
    let instr = func.get_instr(id);
    let base = func
        .get_operand(find_vector_operand(func, id, OpName::Saddr)?)
        .as_reg()
        .filter(|base| !func.is_agpr(base.reg))?;
    let opcode = [Relation::GlobalVaddr, Relation::ScratchSvFromSs]
        .into_iter()
        .find_map(|relation| instr.get_desc().get_related_opcode(relation))?;
    let zero = match instr.get_named_operand(OpName::Vaddr) {
        Some(offset) => Some(
            offset
                .as_reg()?
                .as_full_vreg()
                .filter(|&offset| get_constant_operand(func, offset.into()) == Some(0.into()))?,
        ),
        None => None,
    };
    func.get_desc(opcode).get_operand_index(OpName::Vaddr)?;
    let mut new = clone_with_opcode(instr, opcode).with_operand(OpName::Vaddr, base);
    // Only the `saddr` form has the `scale_offset` bit, and the offset that it scales is zero.
    if instr.get_named_imm(OpName::Cpol) & CPOL_SCALE_OFFSET != 0 {
        new = new.with_operand(OpName::Cpol, instr.get_named_imm(OpName::Cpol) & !CPOL_SCALE_OFFSET);
    }
    let new = func.replace(id, new);
    constrain_operand_classes(func, new);
    if let Some(zero) = zero {
        erase_def_if_dead(func, zero);
    }
    context.count_rewrite("vector address");
    Some(new)
}

/// Converts `id` to the addr64 form if its descriptor is in VGPRs and the function allows it. Returns `id` or its
/// replacement.
pub(super) fn legalize_buffer_rsrc(func: &mut Function, context: &mut Context, id: InstrId) -> InstrId {
    let is_graphics = matches!(func.info.calling_conv, CallingConv::Shader | CallingConv::Gfx);
    if !is_graphics && let Some(new) = convert_to_addr64(func, id) {
        context.count_rewrite("addr64");
        return new;
    }
    id
}

/// Adds the base address of the descriptor to a 64-bit `vaddr`, and substitutes a descriptor whose base is zero.
fn convert_to_addr64(func: &mut Function, id: InstrId) -> Option<InstrId> {
    let (instr, insert_point) = (func.get_instr(id), InsertPoint::Before(id));
    let descriptor = func.get_operand(find_vector_operand(func, id, OpName::Srsrc)?).as_reg()?;
    let address = instr.get_named_operand(OpName::Vaddr).and_then(Operand::as_reg);
    let opcode =
        instr.get_desc().get_related_opcode(if address.is_some() { Relation::IfAddr64 } else { Relation::Addr64 })?;
    if address.is_none() && func.subtarget.generation() >= Generation::Gfx8 {
        return None;
    }
    let (new, base_bits) = (clone_with_opcode(instr, opcode), descriptor.as_use().get_sub_reg(sub::SUB0_SUB1)?);

    let base = func.create_vreg(class::VREG_64);
    func.insert(insert_point, InstrBuilder::build_copy(base, base_bits));
    let zero_base_rsrc = build_zero_base_rsrc(func, insert_point);
    let split_halves = |super_reg: RegOperand| {
        [sub::SUB0, sub::SUB1].map(|half| super_reg.as_use().get_sub_reg(half).unwrap_or(super_reg))
    };
    let [low, high] = match address {
        None => split_halves(base.into()),
        Some(address) => build_add_64(func, insert_point, split_halves(base.into()), split_halves(address)),
    };
    let sum = func.create_vreg(class::VREG_64);
    func.insert(insert_point, build_reg_sequence(func, sum, [(low, sub::SUB0), (high, sub::SUB1)]));
    let get_kill_flag = |old: Option<RegOperand>| {
        old.filter(|_| address.is_some()).map_or(RegFlags::empty(), |old| old.flags & RegFlags::KILL)
    };
    let new = new
        .with_operand(OpName::Vaddr, RegOperand::new(sum).with_flags(get_kill_flag(address)))
        .with_operand(OpName::Srsrc, RegOperand::new(zero_base_rsrc).with_flags(get_kill_flag(Some(descriptor))));
    Some(func.replace(id, new))
}

fn build_add_64(
    func: &mut Function,
    insert_point: InsertPoint,
    lhs: [RegOperand; 2],
    rhs: [RegOperand; 2],
) -> [RegOperand; 2] {
    let [low, high] = [(); 2].map(|()| func.create_vreg(class::VGPR_32));
    let [carry, dead_carry] = [(); 2].map(|()| RegOperand::new(func.create_vreg(func.subtarget.get_lane_mask_class())));
    func.insert(
        insert_point,
        func.build_instr(op::V_ADD_CO_U32_e64).add_def(low).add_def(carry).add_operands([lhs[0], rhs[0]]),
    );
    func.insert(
        insert_point,
        func.build_instr(op::V_ADDC_U32_e64)
            .add_def(high)
            .add_def(dead_carry.with_flags(RegFlags::DEAD))
            .add_operands([lhs[1], rhs[1], carry.with_flags(RegFlags::KILL)]),
    );
    [low.into(), high.into()]
}

fn build_zero_base_rsrc(func: &mut Function, insert_point: InsertPoint) -> VReg {
    // The default data format. HSA enables address translation, and on gfx8 disables caching. gfx10 and later
    // disable bounds checks.
    let last_dword = match (func.subtarget.generation(), func.subtarget.os()) {
        (generation, _) if generation >= Generation::Gfx10 => 0x3101_6000,
        (Generation::Gfx8, Os::Hsa) => 0x1100_f000,
        (Generation::Gfx6 | Generation::Gfx7, Os::Hsa) => 0x0100_f000,
        _ => 0xf000,
    };
    let fields = [
        (op::S_MOV_B64, class::SREG_64, 0, sub::SUB0_SUB1),
        (op::S_MOV_B32, class::SGPR_32, 0, sub::SUB2),
        (op::S_MOV_B32, class::SGPR_32, last_dword, sub::SUB3),
    ];
    let parts = fields.map(|(opcode, class, value, index)| {
        let part = func.create_vreg(class);
        func.insert(insert_point, func.build_instr(opcode).add_def(part).add_operand(value));
        (part.into(), index)
    });
    let descriptor = func.create_vreg(class::SGPR_128);
    func.insert(insert_point, build_reg_sequence(func, descriptor, parts));
    descriptor
}

/// Returns a copy of `instr` with `opcode`. It has the named operands that both opcodes share, and the implicit
/// operands of `instr`.
fn clone_with_opcode(instr: Instr, opcode: Opcode) -> InstrBuilder {
    let names = instr.func.get_desc(opcode).iter_operands().filter_map(|info| info.get_name());
    let new = names
        .filter_map(|name| Some((name, instr.get_named_operand(name)?)))
        .fold(instr.func.build_instr(opcode).with_metadata_from(instr), |new, (name, operand)| {
            new.with_operand(name, operand)
        });
    instr.operands()[instr.get_explicit_operands().len()..]
        .iter()
        .filter_map(|operand| operand.as_reg())
        .fold(new, InstrBuilder::add_implicit)
}
