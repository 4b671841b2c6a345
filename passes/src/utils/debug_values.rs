//! Invalidates the debug operands whose values a pass has removed, so that passes need not do it themselves.
//!
//! A pass that changes the value in a virtual register must call [`Function::drop_debug_uses`] itself.

use mir::analysis::DominatorTree;
use mir::target::{PhysReg, UNIT_COUNT, op};
use mir::{BlockId, Function, InsertPoint, Instr, InstrBuilder, InstrId, OperandRef, Reg, RegFlags};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// The def of a register unit that reaches a debug instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReachingDef {
    /// The last preceding def in the block.
    Instr(InstrId),
    /// There is no preceding def in the block. The flag is true if the register is listed as a live-in.
    BlockEntry(bool),
}

type ReachingDefs = FxHashMap<OperandRef, SmallVec<ReachingDef, 2>>;

/// The state of a function's debug operands before a pass.
pub(crate) struct DebugValues {
    reaching_defs: ReachingDefs,
    /// The instructions of the function, or the empty set if `reaching_defs` is empty.
    instrs: FxHashSet<InstrId>,
}

impl DebugValues {
    pub(crate) fn capture_state(func: &Function) -> Option<DebugValues> {
        let reaching_defs = func.has_debug_instrs().then(|| find_reaching_defs(func))?;
        let instrs = func.iter_all_instrs().take_while(|_| !reaching_defs.is_empty()).map(|instr| instr.id).collect();
        Some(DebugValues { reaching_defs, instrs })
    }

    /// Sets each debug operand to `$noreg` if its register no longer has a def, or has a different value at that point.
    pub(crate) fn invalidate_stale_operands(self, func: &mut Function) {
        for vreg in func.iter_vregs() {
            if func.count_defs(vreg) == 0 {
                func.drop_debug_uses(vreg);
            }
        }
        if self.reaching_defs.is_empty() {
            return;
        }
        for (operand_ref, new_defs) in find_reaching_defs(func) {
            let Some(old_defs) = self.reaching_defs.get(&operand_ref) else { continue };
            if !old_defs.iter().zip(new_defs).all(|(&old, new)| self.is_same_value(func, old, new)) {
                func.set_operand(operand_ref, PhysReg::NONE);
            }
        }
    }

    /// Returns true if `old` and `new` define the same value. A new instruction that replaces an erased one does,
    /// unless its result is dead.
    fn is_same_value(&self, func: &Function, old: ReachingDef, new: ReachingDef) -> bool {
        match (old, new) {
            (ReachingDef::Instr(old), ReachingDef::Instr(new)) if old != new => {
                func.try_get_instr(old).is_none()
                    && !self.instrs.contains(&new)
                    && func.get_instr(new).get_dst().is_none_or(|dst| !dst.has_flags(RegFlags::DEAD))
            }
            _ => old == new,
        }
    }
}

/// Finds the reaching defs of the debug operands that are not SSA values.
fn find_reaching_defs(func: &Function) -> ReachingDefs {
    let get_units = |reg: Reg| match reg {
        Reg::Physical(PhysReg::NONE) => 0..0,
        Reg::Physical(reg) => reg.get_units(),
        Reg::Virtual(_) if func.is_ssa() => 0..0,
        Reg::Virtual(vreg) => UNIT_COUNT + vreg.index()..UNIT_COUNT + vreg.index() + 1,
    };
    let mut reaching_defs = ReachingDefs::default();
    for block in func.iter_blocks() {
        let mut latest_defs = FxHashMap::default();
        for instr in func.iter_instrs(block) {
            if !instr.opcode().is_debug() {
                latest_defs.extend(instr.iter_defs().flat_map(|def| get_units(def.reg)).map(|unit| (unit, instr.id)));
                continue;
            }
            for (index, operand) in instr.iter_regs().filter(|(_, operand)| !get_units(operand.reg).is_empty()) {
                let is_live_in = operand.reg.as_phys_reg().is_some_and(|reg| func.get_block(block).has_live_in(reg));
                let find_def = |unit| {
                    latest_defs.get(&unit).map_or(ReachingDef::BlockEntry(is_live_in), |&id| ReachingDef::Instr(id))
                };
                reaching_defs.insert(instr.get_operand_ref(index), get_units(operand.reg).map(find_def).collect());
            }
        }
    }
    reaching_defs
}

/// The maximum number of instructions that are searched for a later value of a variable.
const VARIABLE_SCAN_LIMIT: usize = 256;

/// Updates the debug uses of the results of instruction `id`, which has moved from `old_block` to a later point. Those
/// that it no longer dominates become `$noreg`, and each variable's last one in `old_block` is repeated after it.
pub(crate) fn sink_debug_uses(func: &mut Function, id: InstrId, old_block: BlockId, dominators: &DominatorTree) {
    let def = func.get_instr(id);
    let uses = def.iter_defs().filter_map(|def| def.reg.as_vreg()).flat_map(|vreg| func.iter_debug_uses(vreg));
    let stale: Vec<OperandRef> =
        uses.filter(|use_ref| !dominators.dominates_instr(def, func.get_instr(use_ref.instr))).collect();
    let mut position = InsertPoint::After(id);
    for use_ref in stale {
        let user = func.get_instr(use_ref.instr);
        let is_last_value = |variable| {
            let mut following = user.iter_following().enumerate();
            following.all(|(distance, later)| distance < VARIABLE_SCAN_LIMIT && get_variable(later) != Some(variable))
        };
        if user.get_block() == old_block && get_variable(user).is_some_and(is_last_value) {
            position = InsertPoint::After(func.insert(position, InstrBuilder::from_instr(user)));
        }
        func.set_operand(use_ref, PhysReg::NONE);
    }
}

/// Returns the source text of the variable that a `DBG_VALUE` describes.
fn get_variable(instr: Instr<'_>) -> Option<&str> {
    match instr.operands().get(2) {
        Some(&mir::Operand::Other(text)) if instr.opcode() == op::DBG_VALUE => Some(instr.func.get_string(text)),
        _ => None,
    }
}
