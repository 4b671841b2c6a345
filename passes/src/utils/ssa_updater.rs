//! Constructs SSA form for one variable that has defs in several blocks.

use itertools::Itertools;
use mir::target::{RegClass, op};
use mir::{BlockId, Function, InsertPoint, Instr, Operand, VReg};
use rustc_hash::{FxHashMap, FxHashSet};

/// The maximum number of PHIs of a block that are examined for reuse.
const MAX_EXAMINED_PHIS: usize = 64;

/// The value of the variable at the end of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Register(VReg),
    /// The value on entry to this block, which has no def.
    Entry(BlockId),
}

/// A variable whose PHIs are inserted on demand. All defs must be added before the first query.
pub(crate) struct SsaUpdater {
    class: RegClass,
    live_out_values: FxHashMap<BlockId, VReg>,
}

/// Inserts an `IMPLICIT_DEF` of a new register at `position`.
pub(crate) fn emit_undefined_value(func: &mut Function, position: InsertPoint, class: RegClass) -> VReg {
    let vreg = func.create_vreg(class);
    let id = func.insert(position, func.build_instr(op::IMPLICIT_DEF).add_def(vreg));
    func.drop_debug_location(id);
    vreg
}

impl SsaUpdater {
    pub(crate) fn new(class: RegClass) -> SsaUpdater {
        SsaUpdater { class, live_out_values: FxHashMap::default() }
    }

    /// Declares that `vreg` is the value at the end of `block`.
    pub(crate) fn add_def(&mut self, block: BlockId, vreg: VReg) {
        self.live_out_values.insert(block, vreg);
    }

    /// Returns the value on entry to `block`. If it has no predecessor, that is available only at its terminators.
    pub(crate) fn get_live_in_value(&mut self, func: &mut Function, block: BlockId) -> VReg {
        if !self.live_out_values.contains_key(&block) {
            return self.get_live_out_value(func, block);
        }
        let predecessors = func.get_block(block).predecessors().to_vec();
        let incoming = predecessors.into_iter().map(|from| (self.get_live_out_value(func, from), from)).collect_vec();
        if incoming.is_empty() {
            return emit_undefined_value(func, func.get_point_before_terminators(block), self.class);
        }
        let existing = incoming
            .iter()
            .map(|entry| entry.0)
            .all_equal_value()
            .ok()
            .or_else(|| self.find_phi(func, block, &incoming));
        existing.unwrap_or_else(|| {
            let result = func.create_vreg(self.class);
            insert_phi(func, block, result, &incoming);
            result
        })
    }

    /// Returns the result of a PHI of `block` that has exactly the values `incoming`.
    fn find_phi(&self, func: &Function, block: BlockId, incoming: &[(VReg, BlockId)]) -> Option<VReg> {
        let is_identical = |phi: &Instr| {
            phi.iter_incoming().count() == incoming.len()
                && phi.iter_incoming().all(|(_, value, from)| {
                    value.reads_reg() && value.as_full_vreg().is_some_and(|vreg| incoming.contains(&(vreg, from)))
                })
        };
        let results =
            func.iter_phis(block).take(MAX_EXAMINED_PHIS).filter(is_identical).filter_map(Instr::get_dst_vreg);
        results.into_iter().find(|&result| func.is_sgpr(result) == self.class.is_sgpr())
    }

    fn get_live_out_value(&mut self, func: &mut Function, block: BlockId) -> VReg {
        let mut blocks = self.collect_undetermined_blocks(func, block);
        self.define_unreached_blocks(func, &mut blocks);
        let mut values = self.resolve_values(func, &blocks);
        // Each block that still has its own entry value needs a PHI.
        let mut joins = Vec::new();
        for &join in &blocks {
            if find_value(&mut values, &self.live_out_values, join) != Value::Entry(join) {
                continue;
            }
            let predecessors = func.get_block(join).predecessors();
            let get_register = |&from: &BlockId| match find_value(&mut values, &self.live_out_values, from) {
                Value::Register(vreg) => Some((vreg, from)),
                Value::Entry(_) => None,
            };
            let incoming: Option<Vec<_>> = predecessors.iter().map(get_register).collect();
            let result = incoming.and_then(|incoming| self.find_phi(func, join, &incoming)).unwrap_or_else(|| {
                joins.push(join);
                func.create_vreg(self.class)
            });
            self.live_out_values.insert(join, result);
        }
        for &undetermined in &blocks {
            if let Value::Register(vreg) = find_value(&mut values, &self.live_out_values, undetermined) {
                self.live_out_values.insert(undetermined, vreg);
            }
        }
        for join in joins {
            let incoming = func
                .get_block(join)
                .predecessors()
                .iter()
                .map(|&from| (self.live_out_values[&from], from))
                .collect_vec();
            insert_phi(func, join, self.live_out_values[&join], &incoming);
        }
        self.live_out_values[&block]
    }

    /// Returns the blocks from which `last` is reachable without passing a known value. Each block follows its
    /// predecessors, except along back edges.
    fn collect_undetermined_blocks(&self, func: &Function, last: BlockId) -> Vec<BlockId> {
        let (mut blocks, mut visited, mut worklist) = (Vec::new(), FxHashSet::default(), vec![(last, false)]);
        while let Some((block, is_finished)) = worklist.pop() {
            if is_finished {
                blocks.push(block);
            } else if !self.live_out_values.contains_key(&block) && visited.insert(block) {
                worklist.push((block, true));
                worklist.extend(func.get_block(block).predecessors().iter().map(|&from| (from, false)));
            }
        }
        blocks
    }

    /// Removes from `blocks` those that no def reaches. Each that is the last block, or a predecessor of a remaining
    /// one, gets an undefined value.
    fn define_unreached_blocks(&mut self, func: &mut Function, blocks: &mut Vec<BlockId>) {
        let follows_def = |&block: &BlockId| {
            func.get_block(block).predecessors().iter().any(|from| self.live_out_values.contains_key(from))
        };
        let (mut unreached, mut worklist): (FxHashSet<_>, Vec<_>) =
            (blocks.iter().copied().collect(), blocks.iter().copied().filter(follows_def).collect());
        while let Some(block) = worklist.pop() {
            if unreached.remove(&block) {
                worklist.extend(func.get_block(block).iter_successors());
            }
        }
        let last = blocks.last().copied();
        blocks.retain(|block| !unreached.contains(block));
        let required = blocks.iter().flat_map(|&block| func.get_block(block).predecessors()).copied().chain(last);
        for block in required.filter(|block| unreached.remove(block)).collect_vec() {
            self.add_def(block, emit_undefined_value(func, func.get_point_after_phis(block), self.class));
        }
    }

    /// Maps each of `blocks` whose predecessors have only one value, besides its own, to that value.
    fn resolve_values(&self, func: &Function, blocks: &[BlockId]) -> FxHashMap<BlockId, Value> {
        let mut values = FxHashMap::default();
        loop {
            let resolved_count = values.len();
            for &block in blocks {
                if !values.contains_key(&block) {
                    let incoming = func
                        .get_block(block)
                        .predecessors()
                        .iter()
                        .map(|&from| find_value(&mut values, &self.live_out_values, from));
                    let only_value = incoming.filter(|&value| value != Value::Entry(block)).all_equal_value().ok();
                    values.extend(only_value.map(|value| (block, value)));
                }
            }
            if values.len() == resolved_count {
                return values;
            }
        }
    }
}

/// Returns the value at the end of `block`, following and shortening the chain of `values`.
fn find_value(values: &mut FxHashMap<BlockId, Value>, registers: &FxHashMap<BlockId, VReg>, block: BlockId) -> Value {
    let get_next = |value: &Value| match value {
        Value::Entry(block) => registers.get(block).map(|&vreg| Value::Register(vreg)).or(values.get(block).copied()),
        Value::Register(_) => None,
    };
    let value = std::iter::successors(Some(Value::Entry(block)), get_next).last().unwrap_or(Value::Entry(block));
    values.entry(block).and_modify(|entry| *entry = value);
    value
}

fn insert_phi(func: &mut Function, block: BlockId, result: VReg, incoming: &[(VReg, BlockId)]) {
    let operands = incoming.iter().flat_map(|&(value, from)| [Operand::from(value), from.into()]);
    func.insert(InsertPoint::Start(block), func.build_instr(op::PHI).add_def(result).add_operands(operands));
}
