//! `dead-mi-elimination`: erases instructions whose results are unused.

mod physical_uses;

use std::cell::OnceCell;

use mir::analysis::{ScanEnd, scan_uses};
use mir::target::{PhysReg, op, reg};
use mir::{Diagnostic, Function, Instr, Reg, RegFlags, RegOperand};

use crate::utils::dead_code::collect_used_vregs;
use crate::{Context, Effect, Pass, Stage};
use physical_uses::PhysRegUses;

pub(crate) const PASS: Pass = Pass {
    name: "dead-mi-elimination",
    summary: "Erase instructions whose results are unused",
    needs: Stage::empty(),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

/// The number of instructions that are scanned before the def-use chains of physical registers are computed.
const SCAN_LIMIT: usize = 48;

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    // Computed lazily, because most functions have no dead instruction that involves a physical register.
    let mut physical_uses = OnceCell::new();
    let mut worklist = func.collect_instr_ids();
    while let Some(id) = worklist.pop() {
        let Some(instr) = func.try_get_instr(id).filter(|&instr| is_dead(instr, &physical_uses)) else { continue };
        if !context.fire("erased") {
            break;
        }
        let used_vregs = collect_used_vregs(func, id);
        if instr.iter_uses().filter_map(|used| used.reg.as_phys_reg()).any(|reg| may_have_local_def(instr, reg)) {
            physical_uses.get_or_init(|| PhysRegUses::compute(func));
        }
        func.erase(id);
        worklist.extend(physical_uses.get_mut().into_iter().flat_map(|uses| uses.remove_user(id)));
        for vreg in used_vregs {
            // The only remaining user may be the def itself, as in a self-referencing PHI.
            if func.iter_users(vreg).next().is_none_or(|user| user.is_only_user_of(vreg)) {
                worklist.extend(func.iter_defs(vreg).map(|operand_ref| operand_ref.instr));
            }
        }
    }
    Ok(())
}

fn is_dead(instr: Instr, physical_uses: &OnceCell<PhysRegUses>) -> bool {
    let may_be_dead = |def: RegOperand| match def.reg {
        Reg::Virtual(vreg) => def.has_flags(RegFlags::DEAD) || instr.is_only_user_of(vreg),
        Reg::Physical(reg) => !instr.func.is_reserved(reg),
    };
    // Lifetime markers have no effect after stack coloring.
    let is_removable = || instr.is_safe_to_delete() || matches!(instr.opcode(), op::LIFETIME_START | op::LIFETIME_END);
    let is_used = |reg| {
        let nearby_result = physical_uses.get().is_none().then(|| is_used_nearby(instr, reg)).flatten();
        nearby_result.unwrap_or_else(|| physical_uses.get_or_init(|| PhysRegUses::compute(instr.func)).has_user(instr))
    };
    instr.iter_defs().all(may_be_dead)
        && is_removable()
        && !instr.iter_defs().filter_map(|def| def.reg.as_phys_reg()).any(is_used)
}

/// Returns whether the value that `def` writes to `reg` is used, if the next reference to `reg` is near and decides that.
/// After a partial def or a def of a vector register, a later instruction may still read some of the value.
fn is_used_nearby(def: Instr, reg: PhysReg) -> Option<bool> {
    if reg == reg::SCC {
        return match scan_uses(def.iter_following(), reg, SCAN_LIMIT, |_| false) {
            ScanEnd::RejectedUse => Some(true),
            ScanEnd::Overwritten => Some(false),
            ScanEnd::EndOfBlock | ScanEnd::LimitReached => None,
        };
    }
    let mut later = def.iter_following().filter(|later| !later.opcode().is_debug()).take(SCAN_LIMIT);
    let next = later.find(|later| later.iter_regs().any(|(_, operand)| operand.reg.overlaps_reg(reg.into())))?;
    next.reads_register(reg).then_some(true)
}

/// Returns false if no instruction before `user` in its block is a def of `reg` that could be erased.
fn may_have_local_def(user: Instr, reg: PhysReg) -> bool {
    let is_def_or_limit =
        |(distance, earlier): (usize, Instr)| distance == SCAN_LIMIT || earlier.modifies_register(reg);
    !reg.is_always_reserved() && user.iter_preceding().enumerate().any(is_def_or_limit)
}
