//! `si-share-values`: eliminates common subexpressions where register pressure allows.
//!
//! `machine-cse` leaves three kinds: addresses and constants, which it considers cheap; equal instructions of which
//! neither dominates the other; and code that is common to both branches of an `if`.

mod equivalence;
mod live_ranges;

use mir::analysis::{Analyses, DominatorTree, compute_reverse_post_order, scc};
use mir::target::{Flag, op, reg};
use mir::{BlockId, Diagnostic, Function, InsertPoint, Instr, InstrId, VReg};
use smallvec::SmallVec;

use crate::peephole::constant_defs::is_immediate_move;
use crate::peephole::rejection::RuleRejection;
use crate::rewrite::Site;
use crate::utils::dead_code::erase_with_dead_defs;
use crate::{Context, Pass};
use equivalence::{EquivalenceClasses, ValueKind};
use live_ranges::SharedLiveRanges;

pub(crate) const PASS: Pass = Pass::peephole(
    "si-share-values",
    "Compute repeated addresses, constants and the common code of two branches once, if registers allow",
    |func, context| context.with_preserved_exec(func, run_pass),
);

/// The maximum number of earlier equivalent instructions, latest first, that a duplicate is tried against.
const MAX_CANDIDATES: usize = 3;

/// The maximum number of iterations over the function.
const MAX_ITERATIONS: usize = 8;

/// The maximum number of instructions that are hoisted together, and their maximum distance from the end of the block.
const MAX_MOVED_INSTRS: usize = 8;
const MAX_INSERT_DISTANCE: usize = 16;

fn run_pass(func: &mut Function, context: &mut Context, analyses: &Analyses) -> Result<(), Diagnostic> {
    let mut pass = ShareValues { analyses, live_ranges: SharedLiveRanges::default() };
    // Code that is hoisted out of an inner `if` may become common to both branches of the outer one.
    for _ in 0..MAX_ITERATIONS {
        if !func.is_ssa() || !pass.run_iteration(func, context) {
            break;
        }
    }
    Ok(())
}

/// The state of the pass. The analyses are computed on first use, because most functions need none.
struct ShareValues<'a> {
    analyses: &'a Analyses,
    live_ranges: SharedLiveRanges,
}

/// Replaces the result of `duplicate` with that of `leader`.
struct CsePlan {
    leader: InstrId,
    duplicate: InstrId,
    /// The instructions to hoist first, in order, and their insertion point.
    hoist: Option<(SmallVec<InstrId, 4>, InsertPoint)>,
    new_live_blocks: rustc_hash::FxHashSet<BlockId>,
}

impl CsePlan {
    fn get_rule_name(&self, kind: ValueKind) -> &'static str {
        match (kind, &self.hoist) {
            (ValueKind::Symbol | ValueKind::Address, None) => "repeated-address",
            (ValueKind::Symbol | ValueKind::Address, Some(_)) => "hoisted-address",
            (ValueKind::Constant, None) => "repeated-constant",
            (ValueKind::Constant, Some(_)) => "hoisted-constant",
            (_, None) => "repeated-value",
            (_, Some(_)) => "common-to-both-arms",
        }
    }
}

impl ShareValues<'_> {
    /// Tries each instruction against the earlier equivalent ones. Returns true if another iteration may find more.
    fn run_iteration(&mut self, func: &mut Function, context: &mut Context) -> bool {
        let mut classes = EquivalenceClasses::default();
        let (mut has_shared, mut has_duplicates) = (false, false);
        let order: Vec<InstrId> = compute_reverse_post_order(func)
            .into_iter()
            .flat_map(|block| func.iter_instrs(block))
            .map(|instr| instr.id)
            .collect();
        for id in order {
            let Some(instr) = func.try_get_instr(id) else { continue };
            let Some(kind) = ValueKind::classify_instr(instr) else { continue };
            let site = Site::new(func, self.analyses, id, context.pass(), "repeated-value");
            let equivalents = if kind == ValueKind::Constant {
                classes.get_constant_class(&site)
            } else {
                classes.get_instr_class(&site)
            };
            drop(site);
            let Some(equivalents) = equivalents else { continue };
            let mut leaders =
                equivalents.iter().rev().take(MAX_CANDIDATES).filter_map(|&leader| func.try_get_instr(leader));
            match leaders.find_map(|leader| self.plan_cse(kind, leader, instr)) {
                Some(_) if self.live_ranges.budget.has_spilled_sgpr_tuple(func) => {
                    log::debug!(target: context.pass(), "skips the function: {}", RuleRejection::SpilledSgprTuple);
                    return false;
                }
                Some(cse_plan) if context.fire(cse_plan.get_rule_name(kind)) => {
                    self.apply_cse(func, cse_plan);
                    has_shared = true;
                }
                _ => {
                    has_duplicates |= !equivalents.is_empty();
                    equivalents.push(id);
                }
            }
        }
        // Pressure increments are upper bounds; recompute the pressure if a candidate was rejected.
        if self.live_ranges.has_rejected_candidate() {
            self.live_ranges = SharedLiveRanges::default();
        }
        has_shared && has_duplicates
    }

    fn plan_cse(&self, kind: ValueKind, leader: Instr, duplicate: Instr) -> Option<CsePlan> {
        let (func, value) = (leader.func, leader.get_dst_vreg()?);
        let (dominators, loops) = (self.analyses.get_dominators(func), self.analyses.get_loops(func));
        func.get_reg_class(value)?
            .get_allocatable_common_subclass(func.get_reg_class(duplicate.get_dst_vreg()?)?, func.get_release())?;
        let common_dominator = dominators.find_nearest_common_dominator(leader.get_block(), duplicate.get_block())?;
        let hoist = if common_dominator == leader.get_block() {
            None
        } else {
            let is_outside_extra_loops = loops.get_innermost_loop(common_dominator).is_none_or(|loop_header| {
                loops.contains_block(loop_header, leader.get_block())
                    && loops.contains_block(loop_header, duplicate.get_block())
            });
            let is_cheap = matches!(kind, ValueKind::Symbol | ValueKind::Address | ValueKind::Constant);
            (is_outside_extra_loops
                && (is_cheap
                    || are_complementary_branches(func, common_dominator, leader.get_block(), duplicate.get_block())))
            .then_some(())?;
            let anchor = find_insert_point(func, common_dominator)?;
            Some((collect_instrs_to_hoist(leader, anchor, dominators)?, anchor))
        };
        if kind == ValueKind::Vector || !func.is_sgpr(value) {
            let (regions, def_position) =
                (self.analyses.get_exec_regions(func), hoist.as_ref().map_or(leader, |hoist| hoist.1));
            // A lane that is enabled between a compare and its user must find a zero in the mask.
            let covers_mask_users = |compare: Instr| {
                let mask = compare.get_dst_vreg().filter(|&result| func.is_sgpr(result));
                mask.is_none_or(|mask| func.iter_users(mask).all(|user| regions.covers_lanes(compare, user)))
            };
            (regions.covers_lanes(def_position, leader)
                && covers_mask_users(duplicate)
                && (hoist.is_none() || covers_mask_users(leader))
                && regions.covers_lanes(def_position, duplicate)
                && regions.is_exec_exact())
            .then_some(())?;
        }
        (!leader.reads_register(reg::MODE) || !func.may_write_mode()).then_some(())?;
        let blocks = self.live_ranges.find_new_live_blocks(
            func,
            kind,
            value,
            common_dominator,
            hoist.is_some(),
            &[leader.get_block(), duplicate.get_block()],
        )?;
        Some(CsePlan {
            leader: leader.id,
            duplicate: duplicate.id,
            hoist: hoist.map(|(moved, anchor)| (moved, InsertPoint::Before(anchor.id))),
            new_live_blocks: blocks,
        })
    }

    fn apply_cse(&mut self, func: &mut Function, cse_plan: CsePlan) {
        let (leader, duplicate) = (func.get_instr(cse_plan.leader), func.get_instr(cse_plan.duplicate));
        let (Some(leader_vreg), Some(duplicate_vreg)) = (leader.get_dst_vreg(), duplicate.get_dst_vreg()) else {
            return;
        };
        let auxiliary_instrs: SmallVec<InstrId, 2> =
            equivalence::collect_auxiliary_instrs(duplicate).iter().map(|instr| instr.id).collect();
        let sources: SmallVec<VReg, 3> = leader.iter_uses().filter_map(|source| source.reg.as_vreg()).collect();
        // A flag such as `nsw` remains valid only if both instructions have it.
        let list_members = |instr| equivalence::collect_auxiliary_instrs(instr).into_iter().chain([instr]);
        let pairs = list_members(leader).rev().zip(list_members(duplicate).rev());
        let common_flags: SmallVec<_, 3> =
            pairs.map(|(kept, erased)| (kept.id, kept.flags() & erased.flags())).collect();
        common_flags.into_iter().for_each(|(id, flags)| func.set_flags(id, flags));
        if let Some((moved, insert_point)) = cse_plan.hoist {
            moved.into_iter().for_each(|id| func.move_to(id, insert_point));
        }
        func.get_reg_class(duplicate_vreg).and_then(|class| func.constrain_reg_class(leader_vreg, class));
        func.replace_uses(duplicate_vreg, leader_vreg);
        erase_with_dead_defs(func, cse_plan.duplicate);
        // The SCC def of an auxiliary instruction may lack the dead flag.
        for id in auxiliary_instrs.into_iter().rev() {
            if func.try_get_instr(id).is_some() {
                erase_with_dead_defs(func, id);
            }
        }
        self.live_ranges.reserve_registers(func, leader_vreg, cse_plan.new_live_blocks);
        sources.into_iter().for_each(|source| self.live_ranges.release_registers(func, source));
    }
}

/// Returns true if each lane that leaves `branch` executes `first` or `second`, so hoisting their common code adds no
/// work to any lane.
fn are_complementary_branches(func: &Function, branch: BlockId, first: BlockId, second: BlockId) -> bool {
    let has_single_predecessor = |block, predecessor| func.get_block(block).predecessors() == [predecessor];
    let mut others = func.get_block(branch).iter_successors().filter(|&next| next != first);
    let (Some(other), None) = (others.next(), others.next()) else { return false };
    // In a divergent `if`, a block with `SI_ELSE` lies between the two branches.
    let is_matching_else = |instr: Instr| {
        let mask_def = instr.get_reg(1).and_then(|mask| func.get_vreg_def(mask.reg.as_vreg()?));
        instr.opcode() == op::SI_ELSE
            && mask_def.is_some_and(|mask_def| mask_def.opcode() == op::SI_IF && mask_def.get_block() == branch)
    };
    has_single_predecessor(first, branch)
        && (other == second && has_single_predecessor(second, branch)
            || has_single_predecessor(second, other) && func.get_first_terminator(other).is_some_and(is_matching_else))
}

/// Returns the last instruction of `block` that follows no terminator and before which SCC is dead.
fn find_insert_point(func: &Function, block: BlockId) -> Option<Instr<'_>> {
    let mut is_scc_live = scc::is_live_out(func, block);
    let instrs = func.iter_instrs(block).rev().filter(|instr| !instr.opcode().is_debug());
    let mut tail = instrs.take_while(|instr| !instr.opcode().is_phi()).take(MAX_INSERT_DISTANCE);
    tail.find(|&instr| {
        let (reads, writes) = mir::analysis::get_scc_access(instr);
        is_scc_live = reads || is_scc_live && !writes;
        !is_scc_live
            && !instr.is_in_bundle()
            && instr.find_previous_non_debug().is_none_or(|before| !before.has_property(Flag::Terminator))
    })
}

/// Returns `instr` and the auxiliary instructions, copies and constants that must move with it before `anchor`, in
/// order.
fn collect_instrs_to_hoist(instr: Instr, anchor: Instr, dominators: &DominatorTree) -> Option<SmallVec<InstrId, 4>> {
    let func = instr.func;
    let mut moved: SmallVec<Instr, 4> =
        equivalence::collect_auxiliary_instrs(instr).into_iter().chain([instr]).collect();
    let mut next = 0;
    while let Some(&user) = moved.get(next) {
        for source in user.iter_uses().filter_map(|source| source.reg.as_vreg()) {
            let def = func.get_vreg_def(source)?;
            if moved.iter().all(|moved_instr| moved_instr.id != def.id)
                && (def.id == anchor.id || !dominators.dominates_instr(def, anchor))
            {
                let is_scalar_copy =
                    def.as_copy().is_some_and(|(_, src)| src.reg.as_vreg().is_some() && func.is_sgpr(src.reg));
                let can_hoist = (is_scalar_copy || is_immediate_move(def)) && !def.is_in_bundle();
                (can_hoist && def.get_block() == instr.get_block() && moved.len() < MAX_MOVED_INSTRS)
                    .then(|| moved.push(def))?;
            }
        }
        next += 1;
    }
    moved.sort_by_key(|moved_instr| moved_instr.get_sequence_number());
    Some(moved.iter().map(|moved_instr| moved_instr.id).collect())
}
