//! Def-use chains for physical registers, so that erasing a user can expose a dead def without another scan.

use std::cell::OnceCell;

use mir::analysis::{PhysicalLiveness, RegUnitSet};
use mir::target::{PhysReg, UNIT_COUNT};
use mir::{Function, Instr, InstrId};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::utils::inactive_lanes::collect_retained_defs;

/// The block-local def-use chains of physical registers, excluding reserved registers.
pub(super) struct PhysRegUses {
    /// For each user, the defs in its block that reach it.
    reaching_defs: FxHashMap<InstrId, SmallVec<InstrId, 2>>,
    /// For each def, its number of users. Being live out counts as a user that is never removed.
    user_counts: FxHashMap<InstrId, u32>,
    liveness: PhysicalLiveness,
    /// The vector defs that inactive lanes keep, computed on the first query.
    retained_defs: OnceCell<FxHashSet<InstrId>>,
}

impl PhysRegUses {
    pub(super) fn compute(func: &Function) -> PhysRegUses {
        let (reaching_defs, user_counts, retained_defs) = Default::default();
        let mut uses =
            PhysRegUses { reaching_defs, user_counts, liveness: PhysicalLiveness::compute(func), retained_defs };
        let mut last_defs: Vec<Option<Instr>> = vec![None; UNIT_COUNT];
        let get_units = |reg: PhysReg| if reg.is_always_reserved() { 0..0 } else { reg.get_units() };
        for block in func.iter_blocks() {
            let get_local_def_id =
                |def_instr: Option<Instr>| Some(def_instr.filter(|def_instr| def_instr.get_block() == block)?.id);
            for instr in func.iter_instrs(block).filter(|instr| !instr.opcode().is_debug()) {
                let used_regs = instr
                    .iter_external_uses()
                    .filter(|used| used.reads_reg())
                    .filter_map(|used| used.reg.as_phys_reg());
                for def_instr in used_regs.flat_map(get_units).filter_map(|unit| get_local_def_id(last_defs[unit])) {
                    uses.add_use(instr.id, def_instr);
                }
                let defined_regs = instr.iter_defs().filter_map(|def| def.reg.as_phys_reg());
                defined_regs.flat_map(get_units).for_each(|unit| last_defs[unit] = Some(instr));
            }
            // A listed live-in requires a def even if it has no use.
            let mut live_out: RegUnitSet = uses.liveness.get_live_out(block).clone();
            func.get_block(block).iter_successors().for_each(|successor| live_out.add_live_ins(func, successor));
            for def_instr in live_out.iter_units().filter_map(|unit| get_local_def_id(last_defs[unit])) {
                *uses.user_counts.entry(def_instr).or_default() += 1;
            }
        }
        uses
    }

    fn add_use(&mut self, user: InstrId, def_instr: InstrId) {
        let defs = self.reaching_defs.entry(user).or_default();
        if defs.last() != Some(&def_instr) {
            defs.push(def_instr);
            *self.user_counts.entry(def_instr).or_default() += 1;
        }
    }

    pub(super) fn has_user(&self, def_instr: Instr) -> bool {
        let func = def_instr.func;
        let collect_retained = || collect_retained_defs(func, |block| self.liveness.get_live_out(block).clone());
        self.user_counts.get(&def_instr.id).is_some_and(|&count| count > 0)
            || def_instr.iter_phys_defs_except_scc().any(|reg| func.is_vector_reg(reg))
                && self.retained_defs.get_or_init(collect_retained).contains(&def_instr.id)
    }

    /// Removes the erased instruction `user`, and returns the defs that reached it.
    pub(super) fn remove_user(&mut self, user: InstrId) -> SmallVec<InstrId, 2> {
        let defs = self.reaching_defs.remove(&user).unwrap_or_default();
        for &def_instr in &defs {
            self.user_counts.entry(def_instr).and_modify(|count| *count -= 1);
        }
        defs
    }
}
