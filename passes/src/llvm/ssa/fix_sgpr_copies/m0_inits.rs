//! Hoisting and merging of the M0 initializations that instruction selection emits before each use of M0.

use std::collections::BTreeMap;

use itertools::Itertools;
use mir::analysis::compute_reverse_post_order;
use mir::target::{Flag, family, op, reg};
use mir::{BlockId, Function, InsertPoint, Instr, InstrId, Operand, RegFlags};
use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;

use crate::Context;

/// The maximum number of instructions that an initialization is hoisted over within its block, to hide its latency.
const MAX_HOIST_DISTANCE: usize = 50;

/// The maximum number of blocks that one clobber search visits.
const MAX_SEARCHED_BLOCKS: usize = 256;

/// Returns the immediate that `instr` writes to M0, if that is its only effect.
fn get_m0_init_value(instr: Instr) -> Option<u32> {
    let (Operand::Imm(value), Operand::Reg(m0)) = (match *instr.operands() {
        [constant, m0] if instr.opcode() == op::SI_INIT_M0 => (constant, m0),
        [m0, constant] if instr.opcode() == op::S_MOV_B32 => (constant, m0),
        _ => return None,
    }) else {
        return None;
    };
    (m0.reg == reg::M0.into() && !instr.is_in_bundle()).then_some(value as u32)
}

/// Returns true if `instr` defines M0 or is a call. No calling convention preserves M0.
fn clobbers_m0(instr: Instr) -> bool {
    instr.find_def_index(reg::M0).is_some() || instr.has_property(Flag::Call)
}

fn collect_m0_inits(func: &Function) -> BTreeMap<u32, Vec<InstrId>> {
    func.iter_all_instrs().fold(BTreeMap::new(), |mut inits_by_value, instr| {
        get_m0_init_value(instr).into_iter().for_each(|value| inits_by_value.entry(value).or_default().push(instr.id));
        inits_by_value
    })
}

pub(super) fn hoist_and_merge_m0_inits(func: &mut Function, context: &mut Context) {
    let mut inits_by_value = collect_m0_inits(func);
    if inits_by_value.values().any(|inits| inits.len() > 1) {
        let initial_instr_count = func.count_instrs();
        erase_redundant_inits(func, context);
        if func.count_blocks() > 1 {
            hoist_inits(func, context);
            erase_redundant_inits(func, context);
        }
        if func.count_instrs() < initial_instr_count {
            clear_m0_flags(func);
        }
        inits_by_value = collect_m0_inits(func);
    }
    for id in inits_by_value.into_values().flatten() {
        let earlier = func.get_instr(id).iter_preceding().filter(|earlier| !earlier.opcode().is_debug());
        let crossed_instrs = earlier.take(MAX_HOIST_DISTANCE).take_while(|&earlier| !is_hoist_barrier(earlier));
        if let Some(highest) = crossed_instrs.last().map(|highest| highest.id) {
            func.move_to(id, InsertPoint::Before(highest));
        }
    }
}

/// Returns true if an initialization must not be hoisted above `instr`.
fn is_hoist_barrier(instr: Instr) -> bool {
    use family::*;
    let changes_mode = matches!(
        instr.get_family(),
        S_SETREG_B32
            | S_SETREG_IMM32_B32
            | S_SETPRIO
            | S_SETPRIO_INC_WG
            | S_SET_GPR_IDX_ON
            | S_SET_GPR_IDX_OFF
            | S_SET_GPR_IDX_MODE
    );
    let is_barrier = instr.opcode() == op::SCHED_BARRIER && instr.get_operand(0).as_imm() == Some(0)
        || matches!(instr.opcode(), op::PHI | op::INLINEASM_BR | op::EH_LABEL | op::CFI_INSTRUCTION);
    changes_mode
        || is_barrier
        || instr.is_in_bundle()
        || instr.find_use_index(reg::M0).is_some()
        || clobbers_m0(instr)
        || instr.find_def_index(reg::EXEC).is_some()
}

/// Erases each initialization whose value is already in M0 on every path.
fn erase_redundant_inits(func: &mut Function, context: &mut Context) {
    let order = compute_reverse_post_order(func);
    let get_last_clobber =
        |block| func.iter_instrs(block).rev().find(|&instr| clobbers_m0(instr)).map(get_m0_init_value);
    let block_clobbers: SecondaryMap<_, _> =
        order.iter().filter_map(|&block| Some((block, get_last_clobber(block)?))).collect();
    // For each block reached so far, the value of M0 on entry if it is the same on all paths.
    let mut entry_values =
        SecondaryMap::<BlockId, Option<u32>>::from_iter(func.get_entry_block().map(|entry| (entry, None)));
    let mut worklist = Vec::from_iter(func.get_entry_block());
    while let Some(block) = worklist.pop() {
        let exit_value = block_clobbers.get(block).copied().unwrap_or(entry_values[block]);
        for next in func.get_block(block).iter_successors() {
            let merged = entry_values
                .get(next)
                .map_or(exit_value, |&known_value| known_value.filter(|_| known_value == exit_value));
            worklist.extend((entry_values.insert(next, merged) != Some(merged)).then_some(next));
        }
    }
    for block in func.iter_blocks().collect_vec() {
        let mut known_value = entry_values.get(block).copied().flatten();
        let m0_defs = func
            .iter_instrs(block)
            .filter(|&instr| clobbers_m0(instr))
            .map(|instr| (instr.id, get_m0_init_value(instr)));
        for (id, value) in m0_defs.collect_vec() {
            if value.is_some() && value == known_value && context.fire("M0 initialisation merged") {
                func.erase(id);
            }
            known_value = value;
        }
    }
}

/// Hoists an initialization to a common dominator of others with the same value, which makes those redundant.
fn hoist_inits(func: &mut Function, context: &mut Context) {
    let inits_by_value = collect_m0_inits(func);
    if inits_by_value.values().all(|inits| inits.len() < 2) {
        return;
    }
    let analyses = context.get_analyses(func);
    let (dominators, liveness) = (analyses.get_dominators(func), analyses.get_physical_liveness(func));
    let mut m0_defs = SecondaryMap::<BlockId, Vec<InstrId>>::new();
    m0_defs.extend(func.iter_blocks().map(|block| {
        (block, func.iter_instrs(block).filter(|&instr| clobbers_m0(instr)).map(|instr| instr.id).collect())
    }));
    for (value, inits) in inits_by_value {
        let mut hoisted = inits[0];
        for &next in &inits[1..] {
            let blocks = [hoisted, next].map(|id| func.get_instr(id).get_block());
            let target = dominators
                .find_nearest_common_dominator(blocks[0], blocks[1])
                .filter(|&target| !liveness.get_live_in(target).overlaps_reg(reg::M0));
            let is_clobber_free = |target, id| is_path_clobber_free(func, &m0_defs, target, func.get_instr(id), value);
            match target.filter(|&target| is_clobber_free(target, hoisted) && is_clobber_free(target, next)) {
                Some(target) if target == blocks[0] => {}
                Some(target) if target != blocks[1] && context.fire("M0 initialisation hoisted") => {
                    let is_prologue = |instr: &Instr| {
                        instr.opcode().is_phi()
                            || instr.opcode().is_debug()
                            || !instr.has_property(Flag::Terminator)
                                && instr.opcode() != op::COPY
                                && instr.find_def_index(reg::EXEC).is_some()
                    };
                    let insert_point = func
                        .iter_instrs(target)
                        .find(|instr| !is_prologue(instr))
                        .map_or(InsertPoint::End(target), |first| InsertPoint::Before(first.id));
                    func.move_to(hoisted, insert_point);
                    m0_defs[blocks[0]].retain(|&def| def != hoisted);
                    m0_defs[target].push(hoisted);
                }
                _ => hoisted = next,
            }
        }
    }
}

/// Returns true if M0 is set to nothing but `value` on every path from the start of `from` to `to`.
fn is_path_clobber_free(
    func: &Function,
    m0_defs: &SecondaryMap<BlockId, Vec<InstrId>>,
    from: BlockId,
    to: Instr,
    value: u32,
) -> bool {
    let iter_clobbers = |block| {
        m0_defs[block].iter().map(|&id| func.get_instr(id)).filter(|&def| get_m0_init_value(def) != Some(value))
    };
    let mut visited = FxHashSet::default();
    let mut worklist =
        if to.get_block() == from { Vec::new() } else { func.get_block(to.get_block()).predecessors().to_vec() };
    while let Some(block) = worklist.pop() {
        if visited.len() > MAX_SEARCHED_BLOCKS || iter_clobbers(block).next().is_some() {
            return false;
        }
        if block != from && visited.insert(block) {
            worklist.extend(func.get_block(block).predecessors());
        }
    }
    iter_clobbers(to.get_block()).all(|def| to.is_before(def))
}

/// Clears the `dead` and `killed` flags on M0, because merging extends its live ranges.
fn clear_m0_flags(func: &mut Function) {
    let m0_operands = func.iter_all_instrs().flat_map(|instr| {
        instr.iter_regs().filter(|(_, operand)| operand.reg == reg::M0.into()).map(move |(index, _)| (instr, index))
    });
    let stale_flags = m0_operands.map(|(instr, index)| {
        (instr.get_operand_ref(index), if get_m0_init_value(instr).is_some() { RegFlags::DEAD } else { RegFlags::KILL })
    });
    for (operand_ref, flag) in stale_flags.collect_vec() {
        func.set_reg_flags(operand_ref, flag, false);
    }
}
