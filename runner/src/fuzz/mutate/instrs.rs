//! Mutations of the operands, opcodes, flags and order of instructions.

use fastrand::Rng;
use mir::semantics::{Alu, Op, modifier};
use mir::target::{Flag, OpName, OperandKind, RegFile, class, op, reg};
use mir::{
    Function, InsertPoint, Instr, InstrBuilder, InstrFlags, InstrId, Operand, OperandRef, Properties, RegFlags, VReg,
};

use super::edits::{Edit, list_opcode_edits, list_replacement_operands, list_sources};
use crate::fuzz::generate::MODELED_OPCODES;

/// This excludes the flags that permit different rounding, which the prover does not model.
const FLOAT_FLAGS: [InstrFlags; 4] =
    [InstrFlags::NO_NANS, InstrFlags::NO_INFS, InstrFlags::NO_SIGNED_ZEROS, InstrFlags::NO_FP_EXCEPT];

/// Returns a random instruction that satisfies `predicate`, and is neither a debug instruction nor bundled.
pub(super) fn choose_instr<'f>(
    func: &'f Function,
    rng: &mut Rng,
    predicate: impl Fn(Instr) -> bool,
) -> Option<Instr<'f>> {
    let is_candidate = |&instr: &Instr| !instr.opcode().is_debug() && !instr.is_in_bundle() && predicate(instr);
    rng.choice(func.iter_all_instrs().filter(is_candidate).collect::<Vec<_>>())
}

/// Returns true if `instr` is neither a PHI nor a terminator, so that code can be inserted on both sides of it.
pub(super) fn is_body_instr(instr: Instr) -> bool {
    !instr.opcode().is_phi() && !instr.has_property(Flag::Terminator)
}

fn choose_source(func: &Function, rng: &mut Rng) -> Option<OperandRef> {
    let instr = choose_instr(func, rng, |instr| !list_sources(instr).is_empty())?;
    rng.choice(list_sources(instr))
}

/// Clears the dead flags of `vreg`, which has a new use.
fn clear_dead_flags(func: &mut Function, vreg: VReg) {
    func.iter_defs(vreg).collect::<Vec<_>>().into_iter().for_each(|def| func.set_reg_flags(def, RegFlags::DEAD, false));
}

pub fn replace_source(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let source = choose_source(func, rng)?;
    let new = rng.choice(list_replacement_operands(func.get_instr(source.instr), source.index))?;
    // A generic instruction and a copy take no immediates, although the verifier accepts some.
    (new.as_reg().is_some() || !func.get_instr(source.instr).opcode().is_target_independent()).then_some(())?;
    func.set_operand(source, new);
    new.as_vreg().into_iter().for_each(|vreg| clear_dead_flags(func, vreg));
    Some(())
}

pub fn swap_sources(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let instr = choose_instr(func, rng, |instr| list_sources(instr).len() > 1)?;
    let sources = list_sources(instr);
    let index = rng.usize(1..sources.len());
    let [first, second] = [sources[index - 1], sources[index]].map(|source| (source, func.get_operand(source)));
    func.set_operand(first.0, second.1);
    func.set_operand(second.0, first.1);
    Some(())
}

/// Replaces a source with a new register, which a copy or a move defines.
pub fn move_source_to_register(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let source = choose_source(func, rng).filter(|_| !func.properties.contains(Properties::NO_VREGS))?;
    let (instr, operand) = (func.get_instr(source.instr), func.get_operand(source));
    let required_class = instr.get_required_reg_class(source.index)?;
    let is_vector =
        required_class.has_vector_regs() && (operand.as_reg().is_some_and(|old| !func.is_sgpr(old.reg)) || rng.bool());
    let (file, bits) = (if is_vector { RegFile::Vector } else { RegFile::Scalar }, required_class.get_bit_width());
    let opcode = match (operand, is_vector, bits) {
        (Operand::Reg(old), ..) if is_vector || func.is_sgpr(old.reg) => op::COPY,
        (Operand::Imm(_), true, 32) => op::V_MOV_B32_e32,
        (Operand::Imm(_), true, 64) => op::V_MOV_B64_PSEUDO,
        (Operand::Imm(_), false, 32) => op::S_MOV_B32,
        (Operand::Imm(_), false, 64) => op::S_MOV_B64_IMM_PSEUDO,
        _ => return None,
    };
    let vreg = func.create_vreg(func.subtarget.get_class_for_bit_width(file, bits)?);
    func.insert(
        InsertPoint::Before(source.instr),
        func.build_instr(opcode).add_def(vreg).add_operand(operand.as_use()),
    );
    func.set_operand(source, vreg);
    mir::legality::constrain_operand_classes(func, source.instr);
    Some(())
}

pub fn mark_source_undef(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let source = choose_source(func, rng).filter(|&source| func.get_operand(source).as_reg().is_some())?;
    func.set_reg_flags(source, RegFlags::UNDEF, true);
    Some(())
}

/// Replaces an opcode with a related one, or with any modeled opcode that has the same operands.
pub fn replace_opcode(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let instr = choose_instr(func, rng, |instr| instr.opcode() != op::COPY)?;
    let mut edits = list_opcode_edits(instr);
    if edits.is_empty() || rng.u32(..3) == 0 {
        let old = instr.get_desc();
        let describe_operand = |info: mir::target::OperandInfo| {
            (info.get_name(), info.get_kind(), info.get_reg_class(&func.subtarget), info.get_tied_def())
        };
        let candidates = MODELED_OPCODES.iter().flatten().filter(|&&opcode| func.subtarget.can_encode(opcode));
        let compatible = candidates.map(|&opcode| func.get_desc(opcode)).filter(|new| {
            new.get_operand_count() == old.get_operand_count()
                && new.iter_operands().map(describe_operand).eq(old.iter_operands().map(describe_operand))
                && new.iter_implicit_defs().eq(old.iter_implicit_defs())
                && new.iter_implicit_uses().eq(old.iter_implicit_uses())
        });
        edits = compatible.map(|new| Edit::Opcode(instr.id, new.opcode())).collect();
    }
    let id = instr.id;
    rng.choice(edits)?.apply_to_function(func);
    // The flags of the old operation may be meaningless for the new one.
    func.set_flags(id, func.get_instr(id).flags() & InstrFlags::NO_FP_EXCEPT);
    Some(())
}

/// Toggles `clamp`, or a bit of `omod` or of the modifiers of a floating-point or packed source.
pub fn toggle_modifier(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let instr = choose_instr(func, rng, |instr| instr.has_property(Flag::Valu) && Alu::from_instr(instr).is_some())?;
    let desc = instr.get_desc();
    let mut toggles = Vec::new();
    for (index, info) in desc.iter_operands().enumerate() {
        let source_type = desc.get_operand_info(index + 1).and_then(|source| source.get_kind().get_source_type());
        match info.get_name() {
            Some(OpName::Clamp) => toggles.push((index, 1)),
            Some(OpName::Omod) => toggles.extend([(index, 1), (index, 2)]),
            _ if info.get_kind() == OperandKind::Modifiers => {
                if source_type.is_some_and(|ty| ty.is_float()) || instr.opcode() == op::V_CNDMASK_B32_e64 {
                    toggles.extend([(index, modifier::NEG), (index, modifier::ABS)]);
                }
                if instr.has_property(Flag::Packed) {
                    toggles.extend([(index, modifier::OP_SEL), (index, modifier::OP_SEL_HI)]);
                }
            }
            _ => {}
        }
    }
    let (index, bit) = rng.choice(toggles)?;
    let (operand_ref, value) = (instr.get_operand_ref(index), instr.get_operand(index).as_imm()?);
    func.set_operand(operand_ref, value ^ bit);
    Some(())
}

/// Returns the flags that have a meaning for the operation of `instr`.
fn list_meaningful_flags(instr: Instr) -> &'static [InstrFlags] {
    match Alu::from_instr(instr).map(|alu| alu.get_op()) {
        Some(Op::Add | Op::Sub | Op::Mul | Op::Shl) => &[InstrFlags::NO_UNSIGNED_WRAP, InstrFlags::NO_SIGNED_WRAP],
        Some(Op::Lshr | Op::Ashr) => &[InstrFlags::EXACT],
        Some(Op::Or) => &[InstrFlags::DISJOINT],
        Some(op) if op.is_float() => &FLOAT_FLAGS,
        _ => &[],
    }
}

pub fn toggle_flag(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let instr = choose_instr(func, rng, |instr| !list_meaningful_flags(instr).is_empty())?;
    let flag = *rng.choice(list_meaningful_flags(instr))?;
    let (id, flags) = (instr.id, instr.flags() ^ flag);
    func.set_flags(id, flags);
    Some(())
}

/// Adds a use of `vreg`, which `def` defines, to the instruction that ends the function. An SGPR is copied to a VGPR.
fn observe_register(func: &mut Function, def: InstrId, vreg: VReg) -> Option<()> {
    let end = func.iter_all_instrs().last().filter(|end| end.has_property(Flag::Return))?.id;
    clear_dead_flags(func, vreg);
    let mut observed = vreg;
    if func.is_sgpr(vreg) && func.get_type(vreg).is_none() {
        observed =
            func.create_vreg(func.subtarget.get_class_for_bit_width(RegFile::Vector, func.get_bit_width(vreg)?)?);
        func.insert(InsertPoint::After(def), InstrBuilder::build_copy(observed, vreg));
    }
    func.push_operand(end, mir::RegOperand::new(observed).with_flags(RegFlags::IMPLICIT));
    Some(())
}

/// Makes an intermediate result observable, so that it has more than one use.
pub fn observe_result(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let instr = choose_instr(func, rng, |instr| is_body_instr(instr) && Alu::from_instr(instr).is_some())?;
    let (id, vreg) = (instr.id, rng.choice(instr.iter_defs().filter_map(|def| def.reg.as_vreg()).collect::<Vec<_>>())?);
    observe_register(func, id, vreg)
}

/// Inserts a compare that clobbers SCC, or an observable use of SCC after a def of it.
pub fn insert_scc_access(func: &mut Function, rng: &mut Rng) -> Option<()> {
    if rng.bool() {
        let instr = choose_instr(func, rng, |instr| is_body_instr(instr) && !instr.opcode().is_target_independent())?;
        let is_sgpr32 = |&vreg: &VReg| func.is_sgpr(vreg) && func.get_bit_width(vreg) == Some(32);
        let source = instr
            .iter_preceding()
            .filter_map(Instr::get_dst_vreg)
            .find(is_sgpr32)
            .map_or(Operand::Imm(0), Operand::from);
        let (id, compare) =
            (instr.id, func.build_instr(op::S_CMP_LT_U32).add_operand(source).add_operand(rng.i64(0..=64)));
        func.insert(InsertPoint::Before(id), compare);
        return Some(());
    }
    let get_scc_def = |instr: Instr| Alu::from_instr(instr)?.flag.filter(|flag| flag.reg.reg == reg::SCC.into());
    let instr = choose_instr(func, rng, |instr| is_body_instr(instr) && get_scc_def(instr).is_some())?;
    let scc_def = instr.get_operand_ref(get_scc_def(instr)?.index);
    (!func.properties.contains(Properties::NO_VREGS)).then_some(())?;
    func.set_reg_flags(scc_def, RegFlags::DEAD, false);
    let vreg = func.create_vreg(class::SREG_32);
    let select = func.build_instr(op::S_CSELECT_B32).add_def(vreg).add_operand(3).add_operand(5);
    let select = func.insert(InsertPoint::After(scc_def.instr), select);
    observe_register(func, select, vreg)
}

pub fn swap_adjacent_instrs(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let is_movable = |instr: Instr| {
        is_body_instr(instr)
            && !instr.is_in_bundle()
            && Alu::from_instr(instr).is_some()
            && !instr.modifies_register(reg::EXEC)
    };
    let instr = choose_instr(func, rng, |instr| is_movable(instr) && instr.get_next_instr().is_some_and(is_movable))?;
    let (id, next) = (instr.id, instr.get_next_instr()?.id);
    func.move_to(id, InsertPoint::After(next));
    Some(())
}
