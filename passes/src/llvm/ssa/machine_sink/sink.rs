//! Walks each block backward, and moves the instructions for which that is legal.

use std::cell::OnceCell;

use mir::analysis::{Analyses, Replacement, is_break_condition_masked};
use mir::target::{Flag, op, reg};
use mir::{BlockId, Function, InsertPoint, Instr, InstrId, RegOperand, VReg};
use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;

use super::edges::SplitRequests;
use super::loads::is_memory_unchanged;
use super::target::{SinkTarget, TargetSearch};
use crate::Context;
use crate::utils::debug_values::sink_debug_uses;
use crate::utils::inactive_lanes::collect_exposed_vregs;
use crate::utils::motion::{CodeMotion, get_use_point, is_load_barrier};

/// The maximum number of times that one instruction moves, which keeps a long chain of branches from taking quadratic
/// time.
const MAX_MOVES: u32 = 128;

/// The number of times that each instruction has moved.
#[derive(Default)]
pub(super) struct SinkHistory(SecondaryMap<InstrId, u32>);

impl SinkHistory {
    /// Clears the kill flags of the registers that the moved instructions use.
    pub(super) fn clear_kill_flags(self, func: &mut Function) {
        let sources = self.0.keys().filter_map(|id| func.try_get_instr(id)).flat_map(Instr::iter_uses);
        let vregs: Vec<VReg> = sources.filter_map(|source| source.reg.as_vreg()).collect();
        vregs.into_iter().for_each(|vreg| func.clear_kill_flags(vreg));
    }
}

struct Sinker<'a> {
    func: &'a mut Function,
    context: &'a mut Context,
    analyses: &'a Analyses,
    motion: CodeMotion,
    history: &'a mut SinkHistory,
    requests: SplitRequests,
    exposed_vregs: OnceCell<FxHashSet<VReg>>,
}

/// Sinks the instructions of `blocks`, and returns the edges that must be split to sink others.
pub(super) fn sink_from_blocks(
    func: &mut Function,
    context: &mut Context,
    analyses: &Analyses,
    blocks: &[BlockId],
    history: &mut SinkHistory,
) -> SplitRequests {
    let (dominators, motion) = (analyses.get_dominators(func), CodeMotion::new(func, analyses.clone()));
    let (requests, exposed_vregs) = Default::default();
    let mut sinker = Sinker { func, context, analyses, motion, history, requests, exposed_vregs };
    blocks.iter().filter(|&&block| dominators.is_reachable(block)).for_each(|&block| sinker.visit_block(block));
    sinker.requests
}

impl Sinker<'_> {
    fn visit_block(&mut self, block: BlockId) {
        let mut precedes_barrier = false;
        let mut next = self.func.iter_instrs(block).next_back().map(|instr| instr.id);
        while let Some(instr) = next.map(|id| self.func.get_instr(id)) {
            let id = instr.id;
            next = instr.get_previous_instr().map(|previous| previous.id);
            precedes_barrier |= is_load_barrier(instr);
            if (!precedes_barrier || !instr.may_load() || instr.is_invariant_load()) && self.coalesce_copy(id).is_none()
            {
                self.sink_instr(id);
            }
        }
    }

    /// Erases the copy `id` if it is the only use of its source, so that the def of the source can sink.
    fn coalesce_copy(&mut self, id: InstrId) -> Option<()> {
        let copy =
            Some(self.func.get_instr(id)).filter(|copy| copy.iter_defs().count() == 1 && !copy.is_in_bundle())?;
        let (dst, source) = copy.as_copy().filter(|(_, source)| source.reads_reg())?;
        let (dst, source) = (dst.as_full_vreg()?, source.as_full_vreg()?);
        let def = self.func.get_vreg_def(source).filter(|def| !matches!(def.opcode(), op::COPY | op::SUBREG_TO_REG))?;
        let is_masked = |use_ref| is_break_condition_masked(self.func, use_ref, Replacement::Register(source));
        (self.func.count_uses(source) == 1
            && self.func.get_reg_class(source)? == self.func.get_reg_class(dst)?
            && (!def.has_property(Flag::Valu) || !self.func.is_sgpr(dst) || self.func.iter_uses(dst).all(is_masked))
            && self.analyses.preserves_vector_uses(copy)
            && self.context.fire("coalesced"))
        .then_some(())?;
        self.func.erase(id);
        self.func.replace_uses(dst, source);
        self.func.clear_kill_flags(source);
        Some(())
    }

    fn sink_instr(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        let is_used_next = || {
            let first_user = instr.get_dst_vreg().and_then(|dst| self.func.iter_users(dst).next());
            first_user.is_some_and(|user| instr.is_before(user))
        };
        (!is_used_next() && self.motion.is_movable(instr)).then_some(())?;
        let target = TargetSearch { instr, analyses: self.analyses }.find_target()?;
        (!self.motion.clobbers_live_in(instr, target.block)).then_some(())?;
        if self.requires_edge_split(instr, target) {
            self.requests.request_split(instr, target, self.analyses);
            return None;
        }
        let position = find_insert_point(instr, target.block)?;
        let move_count = self.history.0.get(id).copied().unwrap_or(0);
        (move_count < MAX_MOVES && self.preserves_lanes(instr, position) && self.context.fire("sunk")).then_some(())?;
        self.history.0.insert(id, move_count + 1);
        let next = self.func.resolve_insert_point(position).2.map(|next| self.func.get_instr(next));
        let get_location =
            |instr: Instr| instr.annotations().debug_location.map(|text| instr.func.get_string(text).to_owned());
        if instr.annotations().debug_location.is_some() && next.and_then(get_location) != get_location(instr) {
            self.func.drop_debug_location(id);
        }
        let source_block = self.func.get_instr(id).get_block();
        self.func.move_to(id, position);
        sink_debug_uses(self.func, id, source_block, self.analyses.get_dominators(self.func));
        Some(())
    }

    /// Returns true if `instr` can only sink into a new block on the edge to `target`.
    fn requires_edge_split(&self, instr: Instr, target: SinkTarget) -> bool {
        let (func, to) = (instr.func, target.block);
        target.is_for_edge
            || func.get_block(to).predecessors().len() > 1
                && (!self.analyses.get_dominators(func).dominates_block(instr.get_block(), to)
                    || self.analyses.get_loops(func).is_loop_header(to)
                    || !instr.is_safe_to_move() && !is_memory_unchanged(instr, to, self.analyses))
    }

    /// Returns true if, at `position`, `instr` defines each lane that its users read.
    fn preserves_lanes(&self, instr: Instr, position: InsertPoint) -> bool {
        let (func, from) = (instr.func, instr.get_block());
        let to = func.resolve_insert_point(position).0;
        let mut uses = instr.iter_defs().filter_map(|def| def.reg.as_vreg()).flat_map(|vreg| func.iter_uses(vreg));
        let get_exposed_vregs = || self.exposed_vregs.get_or_init(|| collect_exposed_vregs(func));
        // The analyses do not see the intrinsic with which generic MIR restores EXEC.
        let mut vgprs = instr.iter_defs().filter_map(|def| def.reg.as_vreg()).filter(|&vreg| !func.is_sgpr(vreg));
        if !self.motion.is_exec_constant(func)
            && vgprs.any(|vreg| func.get_type(vreg).is_some() || get_exposed_vregs().contains(&vreg))
        {
            return false;
        }
        let loops = self.analyses.get_loops(func);
        if instr.opcode() == op::SI_IF_BREAK {
            // It reads EXEC, which structured control flow restores at a post-dominator in the same loop.
            return !self.analyses.get_exec_writes(func).has_unstructured_writes()
                && self.analyses.get_post_dominators(func).dominates_block(to, from)
                && loops.get_innermost_loop(from) == loops.get_innermost_loop(to)
                && uses.all(|use_ref| {
                    self.analyses.get_exec_epochs(func).has_passed_in_active_lanes(
                        func,
                        position,
                        get_use_point(func, use_ref),
                    )
                });
        }
        // A lane that is enabled later in the loop keeps the result of an earlier iteration, but not the sources.
        let leaves_loop = loops.get_innermost_loop(from).is_some_and(|header| !loops.contains_block(header, to));
        if leaves_loop && !self.motion.defines_active_lanes(instr, InsertPoint::Before(instr.id), position) {
            return false;
        }
        uses.all(|use_ref| {
            // In one block, the lowering of `SI_IF_BREAK` would assume that a VALU def is a compare.
            let is_break_condition =
                instr.has_property(Flag::Valu) && func.get_instr(use_ref.instr).opcode() == op::SI_IF_BREAK;
            !is_break_condition && self.motion.defines_active_lanes(instr, position, get_use_point(func, use_ref))
        })
    }
}

/// Returns the point in `block` after its PHIs and the instructions that restore EXEC, unless `instr` depends on them.
fn find_insert_point(instr: Instr, block: BlockId) -> Option<InsertPoint> {
    let restores_exec = |other: Instr| {
        !other.has_property(Flag::Terminator) && other.opcode() != op::COPY && other.find_def_index(reg::EXEC).is_some()
    };
    let is_label = |other: Instr| {
        matches!(other.opcode(), op::EH_LABEL | op::GC_LABEL | op::ANNOTATION_LABEL | op::CFI_INSTRUCTION)
    };
    let mut position = InsertPoint::Start(block);
    for other in instr.func.iter_instrs(block).filter(|other| !other.opcode().is_debug()) {
        let interferes = |def: RegOperand| {
            other.reads_register(def.reg) || def.reg.as_phys_reg().is_some_and(|reg| other.has_live_def(reg))
        };
        if !other.opcode().is_phi() && !is_label(other) {
            if !restores_exec(other) || other.is_in_bundle() {
                break;
            } else if instr.iter_defs().any(interferes) || !instr.is_safe_to_move() && is_load_barrier(other) {
                return None;
            }
        }
        position = InsertPoint::After(other.id);
    }
    Some(position)
}
