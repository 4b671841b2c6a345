//! Determines whether a value that was computed in the active lanes can replace a later one.
//!
//! Control flow that still uses `SI_IF`, `SI_ELSE`, `SI_LOOP` and `SI_END_CF` is structured, as is a waterfall
//! loop: a lane that reaches a block has executed every block that dominates it. An epoch is a span of code without an arbitrary def of EXEC.

use std::sync::Arc;

use slotmap::SecondaryMap;

use super::waterfall::WaterfallLoop;
use super::writes::{ExecWrites, WriteKind};
use crate::analysis::{DominatorTree, LoopInfo, compute_reverse_post_order};
use crate::target::op;
use crate::{BlockId, Function, InsertPoint, Instr, InstrId, VReg};

#[derive(Clone, Default)]
struct BlockEpochs {
    /// The defs of EXEC that may enable lanes.
    widening_writes: Vec<InstrId>,
    /// The first of `widening_writes` that is not part of structured control flow.
    first_unstructured: Option<InstrId>,
    /// Two points have the same epoch only if no unstructured write lies between them.
    entry_epoch: usize,
    exit_epoch: usize,
}

/// The EXEC epochs and divergent loops of a function.
pub struct ExecEpochs {
    blocks: SecondaryMap<BlockId, BlockEpochs>,
    loops: Arc<LoopInfo>,
    /// The headers of the loops that lanes may exit in different iterations.
    divergent_loops: SecondaryMap<BlockId, ()>,
    /// True if EXEC is defined and there is a cycle that is not a natural loop.
    has_irreducible_cycle: bool,
    /// True if any block has an unstructured write.
    has_unstructured_write: bool,
}

impl ExecEpochs {
    /// Numbers the epochs of `func`.
    pub fn compute(
        func: &Function,
        exec_writes: &ExecWrites,
        dominators: &DominatorTree,
        loops: Arc<LoopInfo>,
    ) -> Self {
        let mut blocks: SecondaryMap<_, _> = func.iter_blocks().map(|block| (block, BlockEpochs::default())).collect();
        let (mut divergent_loops, mut unstructured_loops) = (SecondaryMap::new(), SecondaryMap::new());
        let (mut waterfall_blocks, mut waterfall_restores) = (SecondaryMap::new(), SecondaryMap::new());
        let latches = func.iter_blocks().take_while(|_| exec_writes.has_unstructured_writes());
        for waterfall in latches.filter_map(|latch| WaterfallLoop::from_latch(func, exec_writes, latch)) {
            waterfall_blocks.extend(waterfall.blocks.map(|block| (block, ())));
            waterfall_restores.insert(waterfall.restore, ());
            divergent_loops.insert(waterfall.blocks[0], ());
        }
        let mut writes_exec = !waterfall_blocks.is_empty();
        for block in func.iter_blocks().filter(|&block| !waterfall_blocks.contains_key(block)) {
            let mut joined_branches =
                func.get_block(block).predecessors().iter().filter(|&&from| joins_at(func, from, block));
            for &(id, kind) in &exec_writes.get_block_writes(func, block).writes {
                let kind = match kind {
                    _ if waterfall_restores.contains_key(id) => WriteKind::Join,
                    // The lanes that it enables have skipped the blocks since the join of their branch.
                    WriteKind::Join if joined_branches.next().is_none() => WriteKind::Arbitrary,
                    _ => kind,
                };
                writes_exec = true;
                let write = func.get_instr(id);
                let is_divergent = |&header: &BlockId| may_disable_lanes_until_exit(write, kind, &loops, header);
                divergent_loops
                    .extend(loops.iter_enclosing_loops(block).take_while(is_divergent).map(|header| (header, ())));
                if matches!(kind, WriteKind::Join | WriteKind::Arbitrary) {
                    blocks[block].widening_writes.push(id);
                }
                if kind == WriteKind::Arbitrary {
                    blocks[block].first_unstructured.get_or_insert(id);
                    loops.iter_enclosing_loops(block).find(|&header| unstructured_loops.insert(header, ()).is_some());
                }
            }
        }

        let mut has_irreducible_cycle = false;
        for (block, new_epoch) in compute_reverse_post_order(func).into_iter().zip((1..).step_by(2)) {
            let forward =
                func.get_block(block).predecessors().iter().filter(|&&from| !dominators.dominates_block(block, from));
            let epochs = forward.map(|&from| blocks[from].exit_epoch);
            // An unnumbered predecessor closes an irreducible cycle.
            has_irreducible_cycle |= writes_exec && epochs.clone().any(|epoch| epoch == 0);
            let inherited = epochs.clone().min().filter(|&epoch| Some(epoch) == epochs.max() && epoch != 0);
            let start = inherited.filter(|_| !unstructured_loops.contains_key(block)).unwrap_or(new_epoch);
            let state = &mut blocks[block];
            state.entry_epoch = start;
            state.exit_epoch = if state.first_unstructured.is_some() { new_epoch + 1 } else { start };
        }
        let has_unstructured_write = blocks.values().any(|block| block.first_unstructured.is_some());
        ExecEpochs { blocks, loops, divergent_loops, has_irreducible_cycle, has_unstructured_write }
    }

    /// Returns true if EXEC is defined and there is a cycle that is not a natural loop.
    pub fn has_irreducible_cycle(&self) -> bool {
        self.has_irreducible_cycle
    }

    /// Returns true if every lane that is active at `later` has executed `earlier`, which must dominate it.
    pub fn has_run_in_active_lanes(&self, earlier: Instr, later: Instr) -> bool {
        self.has_passed_in_active_lanes(earlier.func, InsertPoint::Before(earlier.id), InsertPoint::Before(later.id))
    }

    /// Returns true if every lane that is active at `later` was active at `earlier`, which must dominate it.
    pub fn has_passed_in_active_lanes(&self, func: &Function, earlier: InsertPoint, later: InsertPoint) -> bool {
        let [(from, _, start), (to, _, end)] = [earlier, later].map(|point| func.resolve_insert_point(point));
        let precedes = |write: InstrId, next: Option<InstrId>| {
            next.is_none_or(|next| func.get_instr(write).is_before(func.get_instr(next)))
        };
        let (first, last) = (&self.blocks[from], &self.blocks[to]);
        let preceding_count = first.widening_writes.partition_point(|&write| precedes(write, start));
        let next_widening = first.widening_writes.get(preceding_count);
        if from == to {
            return next_widening.is_none_or(|&write| !precedes(write, end));
        }
        next_widening.is_none()
            && first.exit_epoch == last.entry_epoch
            && last.first_unstructured.is_none_or(|write| !precedes(write, end))
    }

    /// Returns true if an SGPR defined in `def_block` may be redefined after a lane last read it in `use_block` and
    /// before that lane reaches `later`. This happens if the lane exits a loop while other lanes keep iterating.
    pub fn may_be_temporally_divergent(&self, def_block: BlockId, use_block: BlockId, later: BlockId) -> bool {
        let mut exited_loops =
            self.loops.iter_enclosing_loops(use_block).take_while(|&header| !self.loops.contains_block(header, later));
        use_block != later
            && (self.has_irreducible_cycle
                || exited_loops.any(|header| {
                    self.divergent_loops.contains_key(header) && self.loops.contains_block(header, def_block)
                }))
    }

    /// Returns true if each vector register that `reader` uses still has the value that a lane read from it, wherever
    /// that lane uses the result. In a loop, a lane could otherwise redefine the register and then skip `reader`.
    pub fn preserves_vector_uses(&self, reader: Instr) -> bool {
        let func = reader.func;
        let may_skip_reader = |def: Instr| {
            let is_in_same_cycle = |header| self.loops.contains_block(header, def.get_block());
            !(def.is_before(reader) && self.has_run_in_active_lanes(def, reader))
                && (self.has_irreducible_cycle
                    || self.loops.get_innermost_loop(def.get_block()).is_some()
                        && self.loops.iter_enclosing_loops(reader.get_block()).any(is_in_same_cycle))
        };
        let vectors = reader.iter_uses().filter_map(|used| used.reg.as_vreg()).filter(|&vreg| !func.is_sgpr(vreg));
        !self.has_unstructured_write || !vectors.filter_map(|vreg| func.get_vreg_def(vreg)).any(may_skip_reader)
    }

    /// Returns true if, at `later`, each register that `earlier` uses still has the value that each lane read from it.
    pub fn preserves_uses(&self, earlier: Instr, later: BlockId) -> bool {
        let func = earlier.func;
        let scalars =
            earlier.iter_uses().filter_map(|use_operand| use_operand.reg.as_vreg()).filter(|&vreg| func.is_sgpr(vreg));
        let mut defs = scalars.filter_map(|vreg| func.get_vreg_def(vreg));
        !defs.any(|def| self.may_be_temporally_divergent(def.get_block(), earlier.get_block(), later))
            && self.preserves_vector_uses(earlier)
    }
}

/// Returns true if `from` ends in a divergent branch whose disabled lanes resume at its successor `to`.
fn joins_at(func: &Function, from: BlockId, to: BlockId) -> bool {
    func.iter_terminators_backward(from).any(|branch| {
        let is_target = branch.operands().contains(&to.into());
        match branch.opcode() {
            op::SI_IF | op::SI_ELSE => is_target,
            opcode => opcode == op::SI_LOOP && !is_target,
        }
    })
}

/// Returns true if `write` may disable lanes that are not enabled again within the loop with `header`.
fn may_disable_lanes_until_exit(write: Instr, kind: WriteKind, loops: &LoopInfo, header: BlockId) -> bool {
    let func = write.func;
    let is_restored_in_loop = |mask: VReg| {
        let is_join = |user: Instr| {
            matches!(user.opcode(), op::SI_END_CF | op::SI_ELSE) && loops.contains_block(header, user.get_block())
        };
        func.count_uses(mask) > 0 && func.iter_users(mask).all(is_join)
    };
    match kind {
        WriteKind::Join => false,
        WriteKind::Kill | WriteKind::Arbitrary => true,
        WriteKind::Branch => {
            let mut successors = func.get_block(write.get_block()).iter_successors();
            successors.any(|next| !loops.contains_block(header, next))
                || match write.opcode() {
                    op::SI_LOOP => loops.get_innermost_loop(write.get_block()) == Some(header),
                    _ => !write.get_dst_vreg().is_some_and(is_restored_in_loop),
                }
        }
    }
}
