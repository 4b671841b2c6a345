//! The reductions of instructions and operands.

use mir::analysis::{DominatorTree, ScanEnd, scan_uses};
use mir::target::{Flag, PhysReg, RegFile, op, reg};
use mir::{
    Bank, Constraint, Function, InsertPoint, Instr, InstrBuilder, InstrFlags, InstrId, Operand, OperandRef, Properties,
    Reg, RegFlags, RegOperand, VReg,
};

/// The first SGPR that an input may use. Earlier ones may be reserved.
const FIRST_INPUT_SGPR: usize = 4;

/// The end of the registers that an input may use, unless it is wider. The next SGPR is the stack pointer.
const INPUT_REG_LIMIT: usize = 32;

/// Returns true if `instr` copies a physical register to a virtual one in the entry block.
fn is_input(instr: Instr) -> bool {
    let is_in_entry = instr.func.get_entry_block() == Some(instr.get_block());
    let is_argument = |reg: PhysReg| instr.func.get_block(instr.get_block()).has_live_in(reg);
    is_in_entry
        && instr.get_dst_vreg().is_some()
        && instr.as_copy().is_some_and(|(_, source)| source.reg.as_phys_reg().is_some_and(is_argument))
}

/// Returns true if `use_ref` only makes a value observable, as an implicit use in a return.
fn is_observation(func: &Function, use_ref: OperandRef) -> bool {
    func.get_instr(use_ref.instr).has_property(Flag::Return) && func.get_operand(use_ref).is_implicit()
}

/// Returns true if `use_ref` is the saved or accumulated mask of structured control flow, which is not arbitrary.
fn is_control_flow_mask(func: &Function, use_ref: OperandRef) -> bool {
    match func.get_instr(use_ref.instr).opcode() {
        op::SI_IF_BREAK => use_ref.index == 2,
        opcode => matches!(opcode, op::SI_END_CF | op::SI_ELSE | op::SI_LOOP),
    }
}

/// Erases each of `ids` that can be erased. A result that is still used becomes an input of the function, and a source
/// that loses its last use becomes an output, so that the code on either side keeps its observable behavior.
pub(super) fn erase_instrs(func: &mut Function, ids: &[InstrId]) {
    let mut sources = Vec::new();
    for &id in ids.iter().rev() {
        let Some(instr) = func.try_get_instr(id) else { continue };
        let used_vregs: Vec<VReg> = instr.iter_uses().filter_map(|used| used.reg.as_vreg()).collect();
        sources.extend(erase_instr(func, id).map(|()| used_vregs).into_iter().flatten());
    }
    let Some(end) = func.iter_all_instrs().filter(|instr| instr.has_property(Flag::Return)).last() else { return };
    let (end, end_block, dominators) = (end.id, end.get_block(), DominatorTree::compute(func));
    for vreg in sources {
        let is_computed = |def: Instr| !is_input(def) && dominators.dominates_block(def.get_block(), end_block);
        if func.count_uses(vreg) == 0 && !func.is_boolean(vreg) && func.get_vreg_def(vreg).is_some_and(is_computed) {
            func.push_operand(end, RegOperand::new(vreg).with_flags(RegFlags::IMPLICIT));
        }
    }
}

fn erase_instr(func: &mut Function, id: InstrId) -> Option<()> {
    let instr = func.get_instr(id);
    match instr.opcode() {
        op::ADJCALLSTACKUP => return erase_empty_call_sequence(func, id),
        // Without its `SI_END_CF`, a divergent region would have different semantics in a pass and in the interpreter.
        op::SI_END_CF | op::ADJCALLSTACKDOWN => return None,
        _ => (!instr.has_property(Flag::Terminator)).then_some(())?,
    }
    let results: Vec<VReg> =
        instr.iter_defs().filter_map(|def| def.reg.as_vreg()).filter(|&vreg| func.count_defs(vreg) == 1).collect();
    let is_needed = |&use_ref: &OperandRef| use_ref.instr != id && !is_observation(func, use_ref);
    let iter_needed_uses = || results.iter().flat_map(|&vreg| func.iter_uses(vreg)).filter(is_needed);
    // An input is no smaller than a constant or another input.
    let is_leaf = is_input(instr)
        || instr.iter_uses().all(|used| used.reg.as_phys_reg().is_some_and(PhysReg::is_always_reserved));
    (!iter_needed_uses().any(|use_ref| is_leaf || is_control_flow_mask(func, use_ref))).then_some(())?;

    let block = instr.get_block();
    let is_read =
        |&reg: &PhysReg| scan_uses(instr.iter_following(), reg, usize::MAX, |_| false) == ScanEnd::RejectedUse;
    let defined_regs = instr.iter_defs().filter_map(|def| def.reg.as_phys_reg());
    let live_ins: Vec<PhysReg> =
        defined_regs.filter(|&reg| reg == reg::SCC || !func.is_reserved(reg)).filter(is_read).collect();
    let may_have_live_ins = func.properties.contains(Properties::NO_PHIS) || func.get_entry_block() == Some(block);
    (live_ins.is_empty() || may_have_live_ins && !live_ins.contains(&reg::SCC)).then_some(())?;

    func.erase(id);
    live_ins.into_iter().for_each(|reg| func.set_live_in(block, reg, true));
    for vreg in results {
        func.drop_debug_uses(vreg);
        while let Some(use_ref) = { func.iter_uses(vreg).find(|&use_ref| is_observation(func, use_ref)) } {
            func.remove_operand(use_ref);
        }
        if func.count_uses(vreg) > 0 {
            insert_input(func, vreg);
        }
    }
    Some(())
}

fn erase_empty_call_sequence(func: &mut Function, start: InstrId) -> Option<()> {
    let is_call_or_end = |instr: &Instr| instr.opcode() == op::ADJCALLSTACKDOWN || instr.has_property(Flag::Call);
    let end =
        func.get_instr(start).iter_following().find(is_call_or_end).filter(|end| !end.has_property(Flag::Call))?.id;
    [start, end].into_iter().for_each(|id| func.erase(id));
    Some(())
}

/// Returns a physical register for the input `vreg`, if there is one of its size.
fn choose_input_reg(func: &Function, vreg: VReg) -> Option<PhysReg> {
    let is_scalar = func.is_sgpr(vreg) || func.get_constraint(vreg) == Constraint::Bank(Bank::Sgpr);
    let (file, first) = if is_scalar { (RegFile::Scalar, FIRST_INPUT_SGPR) } else { (RegFile::Vector, 0) };
    let dwords = func.get_bit_width(vreg).filter(|bits| bits % 32 == 0)? as usize / 32;
    let starts = (first..=INPUT_REG_LIMIT.saturating_sub(dwords).max(first)).step_by(dwords.next_power_of_two().min(4));
    let regs: Vec<PhysReg> = starts.filter_map(|start| PhysReg::from_file_index(file, start, dwords)).collect();
    let entry = func.get_block(func.get_entry_block()?);
    regs.iter().find(|&&reg| !entry.has_live_in(reg)).or(regs.get(vreg.index().checked_rem(regs.len())?)).copied()
}

/// Defines `vreg` at the start of the function, with an arbitrary value.
fn insert_input(func: &mut Function, vreg: VReg) {
    let Some(entry) = func.get_entry_block() else { return };
    let def = match choose_input_reg(func, vreg) {
        Some(reg) => {
            func.set_live_in(entry, reg, true);
            InstrBuilder::build_copy(vreg, reg)
        }
        None if func.get_type(vreg).is_some() => func.build_instr(op::G_IMPLICIT_DEF).add_def(vreg),
        None => func.build_instr(op::IMPLICIT_DEF).add_def(vreg),
    };
    func.insert(InsertPoint::Start(entry), def);
}

/// Returns the implicit uses that the opcodes do not require.
pub(super) fn list_extra_uses(func: &Function) -> Vec<(InstrId, Reg)> {
    let list_uses = |instr: Instr| {
        let is_required =
            |used: &RegOperand| instr.get_desc().iter_implicit_uses().any(|reg| used.reg.overlaps_reg(reg.into()));
        let uses = instr
            .iter_uses()
            .filter(|used| used.has_flags(RegFlags::IMPLICIT) && used.tied.is_none() && !is_required(used));
        uses.map(|used| (instr.id, used.reg)).collect::<Vec<_>>()
    };
    func.iter_all_instrs().flat_map(list_uses).collect()
}

/// Removes the implicit `uses`.
pub(super) fn remove_uses(func: &mut Function, uses: &[(InstrId, Reg)]) {
    for &(id, reg) in uses {
        let is_use = |operand: &Operand| {
            operand.is_implicit() && operand.as_reg().is_some_and(|used| used.reg == reg && !used.is_def())
        };
        if let Some(index) = func.try_get_instr(id).and_then(|instr| instr.operands().iter().rposition(is_use)) {
            func.remove_operand(OperandRef { instr: id, index });
        }
    }
}

/// Returns true if `lhs` and `rhs` have the same register file, width and type.
fn are_interchangeable(func: &Function, lhs: VReg, rhs: VReg) -> bool {
    let get_reg_kind = |vreg| (func.get_reg_file(vreg), func.get_bit_width(vreg), func.get_type(vreg));
    lhs != rhs && get_reg_kind(lhs) == get_reg_kind(rhs)
}

/// Replaces the result of `id` with `new`, and erases `id`.
fn replace_result(func: &mut Function, id: InstrId, new: VReg) -> Option<()> {
    let result = func.get_instr(id).get_dst_vreg().filter(|&result| func.count_defs(result) == 1)?;
    let has_sub_reg = |use_ref| func.get_operand(use_ref).as_reg().is_some_and(|used| !used.sub.is_none());
    let is_replaceable =
        |use_ref| !is_control_flow_mask(func, use_ref) && (!has_sub_reg(use_ref) || func.get_reg_class(new).is_some());
    func.iter_uses(result).all(is_replaceable).then_some(())?;
    func.get_reg_class(result).map(|class| func.constrain_reg_class(new, class));
    func.replace_uses(result, new);
    erase_instr(func, id)
}

/// Replaces the result of `id` with one of its sources.
pub(super) fn forward_source_operand(func: &mut Function, id: InstrId) -> Option<()> {
    let instr = func.get_instr(id);
    let has_one_value = !instr.opcode().is_phi() || instr.iter_incoming().count() == 1;
    let result = instr.get_dst_vreg().filter(|_| has_one_value && !instr.has_property(Flag::Terminator))?;
    let mut sources = instr.iter_uses().filter(|source| source.reads_reg()).filter_map(|source| source.as_full_vreg());
    let source = sources.find(|&source| are_interchangeable(func, source, result))?;
    drop(sources);
    replace_result(func, id, source)
}

/// Replaces the input `id` with the one before it.
pub(super) fn merge_input(func: &mut Function, id: InstrId) -> Option<()> {
    let instr = Some(func.get_instr(id)).filter(|&instr| is_input(instr))?;
    let (result, earlier_inputs) = (instr.get_dst_vreg()?, instr.iter_preceding().filter(|&earlier| is_input(earlier)));
    let other =
        earlier_inputs.filter_map(Instr::get_dst_vreg).find(|&other| are_interchangeable(func, other, result))?;
    replace_result(func, id, other)
}

/// Erases `id`, which has no virtual source, and marks the uses of its result `undef`.
pub(super) fn replace_with_undef(func: &mut Function, id: InstrId) -> Option<()> {
    let instr = func.get_instr(id);
    let is_leaf = instr.iter_uses().all(|used| used.reg.as_vreg().is_none()) && !instr.has_property(Flag::Terminator);
    let result = instr.get_dst_vreg().filter(|&result| is_leaf && func.get_type(result).is_none())?;
    let uses: Vec<OperandRef> = func.iter_uses(result).collect();
    uses.into_iter().for_each(|use_ref| func.set_reg_flags(use_ref, RegFlags::UNDEF, true));
    func.drop_debug_uses(result);
    func.erase(id);
    Some(())
}

/// Removes the flags, annotations and memory operands of `id`, and the liveness flags of its operands.
pub(super) fn clear_attributes(func: &mut Function, id: InstrId) -> Option<()> {
    let instr = func.get_instr(id);
    let (operand_count, annotations) = (instr.operands().len(), instr.annotations());
    if !instr.get_mem_operands().is_empty() || annotations != Default::default() {
        func.set_annotations(id, Default::default(), &[]);
    }
    func.set_flags(id, InstrFlags::empty());
    for index in 0..operand_count {
        func.set_reg_flags(
            OperandRef { instr: id, index },
            RegFlags::KILL | RegFlags::DEAD | RegFlags::RENAMABLE,
            false,
        );
    }
    Some(())
}

/// Replaces `id`, which has a virtual source, with the move of a constant.
pub(super) fn replace_with_constant(func: &mut Function, id: InstrId) -> Option<()> {
    let instr = func.get_instr(id);
    let result = instr.get_dst_vreg().filter(|_| {
        instr.iter_uses().any(|source| source.reg.as_vreg().is_some()) && instr.get_desc().get_def_count() == 1
    })?;
    let opcode = match (func.get_reg_class(result)?.is_sgpr(), func.get_bit_width(result)?) {
        _ if instr.has_property(Flag::Terminator) || matches!(instr.opcode(), op::SI_IF_BREAK | op::PHI) => {
            return None;
        }
        (true, 32) => op::S_MOV_B32,
        (true, _) => op::S_MOV_B64,
        (false, 32) => op::V_MOV_B32_e32,
        (false, _) => op::V_MOV_B64_PSEUDO,
    };
    func.replace(id, func.build_instr(opcode).add_def(result).add_operand(5));
    Some(())
}
