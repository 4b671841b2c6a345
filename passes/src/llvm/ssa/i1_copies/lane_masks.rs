//! Classifies boolean registers, and merges the active lanes of one lane mask into another.

use mir::analysis::{ScanEnd, scan_uses, scc};
use mir::target::{RegClass, class, op, reg};
use mir::{
    BlockId, Diagnostic, Function, InsertPoint, Instr, InstrBuilder, InstrId, Operand, RegFlags, RegOperand, VReg,
};

/// The maximum number of copies that are followed to a constant.
const MAX_COPY_DEPTH: usize = 64;

pub(super) fn get_mask_class(func: &Function) -> RegClass {
    func.subtarget.select_by_wave_size(class::SREG_32, class::SREG_64)
}

pub(super) fn is_lane_mask(func: &Function, operand: RegOperand) -> bool {
    func.is_sgpr(operand.reg) && func.get_bit_width(operand) == Some(func.subtarget.get_wave_size())
}

/// Returns an error if a boolean has a def or a source that SelectionDAG does not create and the pass cannot lower.
pub(super) fn check_boolean_defs(func: &Function) -> Result<(), Diagnostic> {
    let is_mask = |operand: RegOperand| func.is_boolean(operand.reg) || is_lane_mask(func, operand);
    let is_dword = |operand: RegOperand| func.get_bit_width(operand) == Some(32);
    let is_supported = |instr: &Instr| match instr.opcode() {
        op::PHI if instr.iter_regs().any(|(_, operand)| func.is_boolean(operand.reg)) => {
            instr.iter_regs().all(|(_, operand)| is_mask(operand) && operand.sub.is_none())
        }
        op::COPY if let Some((dst, source)) = instr.as_copy() => {
            match [dst, source].map(|operand| func.is_boolean(operand.reg)) {
                [true, false] => is_mask(source) || is_dword(source),
                [false, true] => is_mask(dst) || is_dword(dst) && !func.is_sgpr(dst.reg) && !func.is_agpr(dst.reg),
                _ => true,
            }
        }
        _ => true,
    };
    func.iter_all_instrs().find(|instr| !is_supported(instr)).map_or(Ok(()), |instr| {
        let message = format!(
            "si-i1-copies cannot lower this {}: the counterpart of a vreg_1 must be a lane mask or a 32-bit VGPR",
            instr.opcode()
        );
        Err(Diagnostic::from_line(instr.line(), message))
    })
}

/// Returns the def of `mask`, looking through copies of lane masks.
fn find_mask_def(func: &Function, mask: RegOperand) -> Option<Instr<'_>> {
    let get_def = |operand: RegOperand| func.get_vreg_def(operand.as_full_vreg()?);
    let get_copied_def = |def: &Instr| {
        get_def(def.as_copy()?.1).filter(|_| def.get_reg(1).is_some_and(|source| is_lane_mask(func, source)))
    };
    std::iter::successors(get_def(mask), get_copied_def).take(MAX_COPY_DEPTH).last()
}

/// Returns the value of every lane of the mask that `def` defines, if it is a constant. An undefined mask counts as false.
fn get_constant_mask(def: Instr) -> Option<bool> {
    match def.opcode() {
        op::IMPLICIT_DEF => Some(false),
        op::S_MOV_B32 | op::S_MOV_B64 => {
            def.get_operand(1).as_imm().filter(|value| matches!(value, 0 | -1)).map(|value| value != 0)
        }
        _ => None,
    }
}

/// Returns true if SCC may be live at `position`.
fn is_scc_live_at(func: &Function, position: InsertPoint) -> bool {
    let (block, _, next) = func.resolve_insert_point(position);
    let following = next
        .map(|id| func.get_instr(id))
        .into_iter()
        .flat_map(|next| std::iter::once(next).chain(next.iter_following()));
    match scan_uses(following, reg::SCC, scc::SCAN_LIMIT, |_| false) {
        ScanEnd::Overwritten => false,
        ScanEnd::EndOfBlock => {
            func.get_block(block).iter_successors().any(|next| func.get_block(next).has_live_in(reg::SCC))
        }
        ScanEnd::RejectedUse => true,
        // A save would read an undefined SCC if it has no def.
        ScanEnd::LimitReached => {
            next.and_then(|id| scc::find_reaching_def(func.get_instr(id))).is_some_and(|def| def.has_live_def(reg::SCC))
        }
    }
}

/// Returns the last point in `block` at which the uses of `instrs` are available and, if possible, SCC is dead.
pub(super) fn find_merge_point(func: &Function, block: BlockId, instrs: &[InstrBuilder]) -> InsertPoint {
    let end = func.get_point_before_terminators(block);
    let iter_regs = || instrs.iter().flat_map(|instr| &instr.operands).filter_map(|operand| operand.as_reg());
    let find_scc_def = || {
        let def = scc::find_reaching_def(func.get_first_terminator(block)?)?;
        let mut crossed = std::iter::once(def).chain(def.iter_following());
        crossed
            .all(|instr| iter_regs().all(|used| instr.find_def_index(used.reg).is_none()))
            .then_some(InsertPoint::Before(def.id))
    };
    is_scc_live_at(func, end).then(find_scc_def).flatten().unwrap_or(end)
}

/// Returns the instructions that set `result` to `current` in the active lanes and to `previous` in the others.
pub(super) fn build_merge(func: &mut Function, result: VReg, previous: VReg, current: RegOperand) -> Vec<InstrBuilder> {
    let (subtarget, class) = (func.subtarget, get_mask_class(func));
    let [and, and_not, or, or_not, xor, mov] = subtarget.select_by_wave_size(
        [op::S_AND_B32, op::S_ANDN2_B32, op::S_OR_B32, op::S_ORN2_B32, op::S_XOR_B32, op::S_MOV_B32],
        [op::S_AND_B64, op::S_ANDN2_B64, op::S_OR_B64, op::S_ORN2_B64, op::S_XOR_B64, op::S_MOV_B64],
    );
    let defs = [previous.into(), current].map(|mask| find_mask_def(func, mask));
    let constants = defs.map(|def| get_constant_mask(def?));
    let is_undefined = defs.map(|def| def.is_some_and(|def| def.opcode() == op::IMPLICIT_DEF));
    // A boolean that is not yet lowered has its constant only in the active lanes.
    let has_inactive_lanes = is_undefined[0] || !is_undefined[1] && !func.is_boolean(current.reg);
    let (exec, previous, current) =
        (Operand::from(subtarget.get_exec()), Operand::from(previous), Operand::from(current.as_use()));
    let mut instrs = Vec::new();
    let mut mask_with_exec = |opcode, mask: Operand| {
        let masked = func.create_vreg(class);
        instrs.push(subtarget.build_instr(opcode).add_def(masked).add_operands([mask, exec]));
        Operand::from(masked)
    };
    let (opcode, sources) = match constants {
        [Some(old), Some(new)] if old == new && has_inactive_lanes => (op::COPY, vec![current]),
        [Some(old), Some(new)] if old == new => (mov, vec![(-i64::from(new)).into()]),
        [Some(false), Some(_)] => (op::COPY, vec![exec]),
        [Some(true), Some(_)] => (xor, vec![exec, (-1).into()]),
        [Some(false), None] => (op::COPY, vec![mask_with_exec(and, current)]),
        [Some(true), None] => (or_not, vec![current, exec]),
        [None, Some(false)] => (op::COPY, vec![mask_with_exec(and_not, previous)]),
        [None, Some(true)] => (or, vec![previous, exec]),
        [None, None] => (or, vec![mask_with_exec(and_not, previous), mask_with_exec(and, current)]),
    };
    instrs.push(subtarget.build_instr(opcode).add_def(result).add_operands(sources));
    instrs
}

/// Inserts `instrs` at `position`, between a save and a restore of SCC if they would clobber it. Returns their IDs.
pub(super) fn insert_merge(func: &mut Function, position: InsertPoint, mut instrs: Vec<InstrBuilder>) -> Vec<InstrId> {
    if instrs.iter().any(|instr| !matches!(instr.opcode, op::COPY | op::S_MOV_B32 | op::S_MOV_B64))
        && is_scc_live_at(func, position)
    {
        let saved = RegOperand::new(func.create_vreg(class::SREG_32));
        instrs.insert(0, func.build_instr(op::S_CSELECT_B32).add_def(saved).add_operands([1, 0]));
        instrs.push(func.build_instr(op::S_CMP_LG_U32).add_operand(saved.with_flags(RegFlags::KILL)).add_operand(0));
    }
    instrs.into_iter().map(|instr| func.insert(position, instr)).collect()
}
