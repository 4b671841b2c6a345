//! Verifies that each used virtual register is live.

use std::cell::OnceCell;

use fixedbitset::FixedBitSet;

use super::error::{ErrorKind, PrintedOperand};
use super::report::ErrorList;
use crate::analysis::DominatorTree;
use crate::{BlockId, Function, Instr, InstrFlags, OperandRef, RegFlags, RegOperand, VReg};

/// A summary of the defs, uses and kills of one register in one block.
#[derive(Clone, Copy)]
struct BlockOccurrence {
    block: BlockId,
    /// The index of the previous occurrence of the same register.
    previous: Option<u32>,
    /// The line of a use that requires a value from another block, and whether it is a PHI use at the end of this
    /// block.
    upward_exposed_use: Option<(u32, bool)>,
    /// True if a def in this block is still live.
    is_defined: bool,
    /// The line of the last kill in this block.
    kill_line: Option<u32>,
}

struct OccurrenceTable {
    entries: Vec<BlockOccurrence>,
    last_by_vreg: Vec<Option<u32>>,
}

impl OccurrenceTable {
    fn push(&mut self, vreg: VReg, block: BlockId, upward_exposed_use: Option<(u32, bool)>) {
        let previous = self.last_by_vreg[vreg.index()].replace(self.entries.len() as u32);
        self.entries.push(BlockOccurrence { block, previous, upward_exposed_use, is_defined: false, kill_line: None });
    }

    /// Returns the occurrence of `vreg` in `block`, which must be the block being scanned.
    #[inline]
    fn get_or_insert(&mut self, vreg: VReg, block: BlockId) -> &mut BlockOccurrence {
        let existing_index = self.last_by_vreg[vreg.index()]
            .map(|index| index as usize)
            .filter(|&index| self.entries[index].block == block);
        let index = existing_index.unwrap_or_else(|| {
            self.push(vreg, block, None);
            self.entries.len() - 1
        });
        &mut self.entries[index]
    }

    fn iter_for_vreg(&self, vreg: VReg) -> impl Iterator<Item = &BlockOccurrence> + Clone {
        let get_entry = |index: Option<u32>| Some(&self.entries[index? as usize]);
        std::iter::successors(get_entry(self.last_by_vreg[vreg.index()]), move |occurrence| {
            get_entry(occurrence.previous)
        })
    }
}

pub(super) fn verify_vreg_liveness(func: &Function, vregs: &[VReg], errors: &mut ErrorList) {
    let dominators = OnceCell::new();
    let dominates_block = |lhs, rhs| dominators.get_or_init(|| DominatorTree::compute(func)).dominates_block(lhs, rhs);
    let vregs: Vec<VReg> =
        vregs.iter().copied().filter(|&vreg| !is_trivially_live(func, vreg, dominates_block)).collect();
    if vregs.is_empty() {
        return;
    }
    let vreg_count = func.iter_vregs().len();
    let mut occurrences =
        OccurrenceTable { entries: Vec::with_capacity(vregs.len()), last_by_vreg: vec![None; vreg_count] };
    let mut is_checked = FixedBitSet::with_capacity(vreg_count);
    is_checked.extend(vregs.iter().map(|vreg| vreg.index()));
    let mut is_block_checked = FixedBitSet::with_capacity(func.count_blocks());
    for operand_ref in vregs.iter().flat_map(|&vreg| func.iter_defs(vreg).chain(func.iter_uses(vreg))) {
        is_block_checked.insert(func.get_block(func.get_instr(operand_ref.instr).get_block()).number());
    }
    let mut effects = Vec::new();
    for block in func.iter_blocks().filter(|&block| is_block_checked.contains(func.get_block(block).number())) {
        for instr in func.iter_instrs(block) {
            if !instr.opcode().is_debug() {
                scan_operands(instr, block, &is_checked, &mut occurrences, &mut effects, errors);
            }
            // The kills and defs of a bundle take effect after all its uses.
            if effects.is_empty()
                || instr.get_next_instr().is_some_and(|next| next.flags().contains(InstrFlags::BUNDLED))
            {
                continue;
            }
            effects.sort_unstable_by_key(|effect| effect.1);
            for (vreg, effect) in effects.drain(..) {
                let occurrence = occurrences.get_or_insert(vreg, block);
                occurrence.is_defined = effect == LivenessEffect::Define;
                occurrence.kill_line =
                    if effect == LivenessEffect::Kill { Some(instr.line()) } else { occurrence.kill_line };
            }
        }
    }
    for phi in func.iter_blocks().flat_map(|block| func.iter_phis(block)) {
        for (_, value, predecessor) in phi.iter_incoming().filter(|incoming| incoming.1.reads_reg()) {
            if let Some(vreg) = value.reg.as_vreg().filter(|vreg| is_checked.contains(vreg.index())) {
                occurrences.push(vreg, predecessor, Some((phi.line(), true)));
            }
        }
    }
    verify_global_liveness(func, &vregs, &occurrences, dominates_block, errors);
}

/// Returns true for the common cases: `vreg` does not occur, or has one def that dominates every use, and no kill can
/// precede a use.
#[inline]
fn is_trivially_live(func: &Function, vreg: VReg, dominates_block: impl Fn(BlockId, BlockId) -> bool) -> bool {
    let (use_count, may_be_killed) = (func.count_uses(vreg), func.may_be_killed(vreg));
    let Some(def_ref) = func.iter_defs(vreg).next() else { return use_count == 0 };
    let def = func.get_instr(def_ref.instr);
    let is_live_def =
        |operand: RegOperand| !operand.reads_reg() && (use_count == 0 || !operand.has_flags(RegFlags::DEAD));
    let is_dominated = |use_ref: OperandRef| match func.get_instr(use_ref.instr) {
        phi if phi.opcode().is_phi() => {
            let predecessor = phi.operands().get(use_ref.index + 1).and_then(|operand| operand.as_block());
            !may_be_killed && predecessor.is_some_and(|predecessor| dominates_block(def.get_block(), predecessor))
        }
        user if def.is_before(user) => true,
        user => {
            !may_be_killed && def.get_block() != user.get_block() && dominates_block(def.get_block(), user.get_block())
        }
    };
    func.count_defs(vreg) == 1
        && !func.may_have_bundles()
        && (use_count <= 1 || !may_be_killed)
        && !def.opcode().is_debug()
        && def.get_reg(def_ref.index).is_some_and(is_live_def)
        && func.iter_uses(vreg).all(is_dominated)
}

/// The effects of an instruction on a register, in the order in which they apply.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LivenessEffect {
    Kill,
    DefineDead,
    Define,
}

#[inline]
fn scan_operands(
    instr: Instr,
    block: BlockId,
    is_checked: &FixedBitSet,
    occurrences: &mut OccurrenceTable,
    effects: &mut Vec<(VReg, LivenessEffect)>,
    errors: &mut ErrorList,
) {
    let func = instr.func;
    for (_, operand) in instr.iter_regs() {
        let Some(vreg) = operand.reg.as_vreg().filter(|vreg| is_checked.contains(vreg.index())) else { continue };
        if operand.is_def() {
            effects.push((
                vreg,
                if operand.has_flags(RegFlags::DEAD) { LivenessEffect::DefineDead } else { LivenessEffect::Define },
            ));
        }
        if !operand.reads_reg() {
            continue;
        }
        effects.extend(operand.has_flags(RegFlags::KILL).then_some((vreg, LivenessEffect::Kill)));
        let occurrence = occurrences.get_or_insert(vreg, block);
        if occurrence.is_defined {
        } else if func.count_defs(vreg) == 0 {
            errors.report_error(instr.line(), ErrorKind::VirtualRegWithoutDef { reg: PrintedOperand::new(func, vreg) });
        } else if let Some(kill_line) = occurrence.kill_line {
            errors.report_error(instr.line(), make_killed_reg_error(func, vreg, kill_line));
        } else if !instr.opcode().is_phi() {
            occurrence.upward_exposed_use.get_or_insert((instr.line(), false));
        }
    }
}

#[cold]
fn make_killed_reg_error(func: &Function, vreg: VReg, kill_line: u32) -> ErrorKind {
    ErrorKind::KilledVirtualReg { reg: PrintedOperand::new(func, vreg), kill_line }
}

/// The state of a block in the backward search from the uses of one register.
#[derive(Clone, Copy, Default)]
struct BlockSearchState<'a> {
    /// The other fields are valid only for this register.
    vreg: Option<VReg>,
    occurrence: Option<&'a BlockOccurrence>,
    is_visited: bool,
}

fn verify_global_liveness(
    func: &Function,
    vregs: &[VReg],
    occurrences: &OccurrenceTable,
    dominates_block: impl Fn(BlockId, BlockId) -> bool,
    errors: &mut ErrorList,
) {
    let mut search_states = vec![BlockSearchState::default(); func.count_blocks()];
    let mut worklist = Vec::new();
    for vreg in vregs.iter().copied().filter(|&vreg| func.count_defs(vreg) > 0) {
        let upward_exposed_uses = occurrences
            .iter_for_vreg(vreg)
            .filter_map(|occurrence| Some((occurrence.block, occurrence.upward_exposed_use?)));
        if upward_exposed_uses.clone().next().is_none() {
            continue;
        }
        // Fast path: the value is never killed, and its first def dominates all uses.
        if occurrences.iter_for_vreg(vreg).all(|occurrence| occurrence.is_defined || occurrence.kill_line.is_none())
            && let Some(first_def) = occurrences.iter_for_vreg(vreg).filter(|occurrence| occurrence.is_defined).last()
            && upward_exposed_uses.clone().all(|(block, (_, is_phi_use))| {
                (is_phi_use || block != first_def.block) && dominates_block(first_def.block, block)
            })
        {
            continue;
        }

        for occurrence in
            occurrences.iter_for_vreg(vreg).filter(|occurrence| occurrence.is_defined || occurrence.kill_line.is_some())
        {
            search_states[func.get_block(occurrence.block).number()] =
                BlockSearchState { vreg: Some(vreg), occurrence: Some(occurrence), is_visited: false };
        }
        for (block, (line, is_phi_use)) in upward_exposed_uses {
            worklist.clear();
            if is_phi_use {
                worklist.push(block)
            } else {
                worklist.extend(func.get_block(block).predecessors())
            }
            while let Some(block) = worklist.pop() {
                let state = &mut search_states[func.get_block(block).number()];
                if state.vreg != Some(vreg) {
                    *state = BlockSearchState { vreg: Some(vreg), ..Default::default() };
                }
                match state.occurrence {
                    _ if std::mem::replace(&mut state.is_visited, true) => {}
                    Some(BlockOccurrence { is_defined: true, .. }) => {}
                    Some(&BlockOccurrence { kill_line: Some(kill_line), .. }) => {
                        errors.report_error(line, make_killed_reg_error(func, vreg, kill_line))
                    }
                    _ if Some(block) == func.get_entry_block() => errors
                        .report_error(line, ErrorKind::DefsDoNotDominateUse { reg: PrintedOperand::new(func, vreg) }),
                    _ => worklist.extend(func.get_block(block).predecessors()),
                }
            }
        }
    }
}
