//! The contents of cells, as guarded writes.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::executor::{Executor, Relaxation};
use crate::analysis::DominatorTree;
use crate::equivalence::interpreter::decode::mode_fields::EntryMode;
use crate::equivalence::interpreter::decode::program::Program;
use crate::equivalence::interpreter::decode::storage::{RegisterKind, classify_phys_reg};
use crate::equivalence::interpreter::dword_regs::iter_dword_regs;
use crate::equivalence::interpreter::inputs::Input;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{FunctionClass, NodeId, Variable};
use crate::equivalence::symbolic::matching::LoopIndex;
use crate::equivalence::symbolic::proof::UnknownCause;
use crate::target::{PhysReg, reg};
use crate::{Function, Instr, RegFlags, RegOperand, VReg};

#[derive(Clone, Copy)]
pub(super) struct GuardedWrite {
    /// The condition under which the write happened.
    pub guard: NodeId,
    pub value: NodeId,
}

/// The only write of a cell, which dominates its reads.
#[derive(Clone, Copy)]
struct Definition {
    reach: NodeId,
    lanes: NodeId,
    value: NodeId,
    enclosing_loop: Option<LoopIndex>,
}

#[derive(Clone, Copy)]
struct VirtualCell {
    is_scalar: bool,
    has_dominating_def: bool,
    definition: Option<Definition>,
}

pub(super) struct Cells {
    virtual_cells: Vec<VirtualCell>,
    /// The writes of each cell without a dominating def, oldest first.
    pub writes: FxHashMap<CellKey, Vec<GuardedWrite>>,
    /// The 32-bit registers that the function can access, except EXEC.
    pub physical_regs: Vec<PhysReg>,
}

impl Cells {
    pub fn new(program: &Program, dominators: &DominatorTree) -> Cells {
        let func = program.func;
        let mut virtual_cells = Vec::with_capacity(program.cell_count as usize);
        for (vreg, storage) in func.iter_vregs().zip(&program.storage) {
            let (is_scalar, has_dominating_def) =
                (storage.kind == RegisterKind::Scalar, has_dominating_def(func, dominators, vreg));
            virtual_cells.resize(
                (storage.first_cell + storage.bits.div_ceil(32)) as usize,
                VirtualCell { is_scalar, has_dominating_def, definition: None },
            );
        }
        let operands = func
            .iter_all_instrs()
            .flat_map(|instr| instr.iter_regs())
            .filter_map(|(_, operand)| operand.reg.as_phys_reg());
        let regs = operands.chain([reg::M0, reg::SCC, reg::VCC]).chain(program.live_out_regs.iter().copied()).unique();
        let is_cell = |dword: &PhysReg| !dword.overlaps_reg(func.subtarget.get_exec());
        Cells {
            virtual_cells,
            writes: FxHashMap::default(),
            physical_regs: regs.flat_map(iter_dword_regs).unique().filter(is_cell).collect(),
        }
    }

    pub fn has_dominating_def(&self, key: CellKey) -> bool {
        matches!(key, CellKey::Virtual(index) if self.virtual_cells[index as usize].has_dominating_def)
    }
}

fn has_dominating_def(func: &Function, dominators: &DominatorTree, vreg: VReg) -> bool {
    let Some(def) = func.get_vreg_def(vreg).filter(|_| func.count_defs(vreg) == 1) else { return false };
    let is_read = |operand: RegOperand| operand.reg == vreg.into() && !operand.has_flags(RegFlags::UNDEF);
    let is_dominated = |user: Instr| match user.opcode().is_phi() {
        true => user.iter_incoming().all(|(_, value, predecessor)| {
            !is_read(value)
                || !dominators.is_reachable(predecessor)
                || dominators.dominates_block(def.get_block(), predecessor)
        }),
        false => {
            user.opcode().is_debug()
                || !user.iter_uses().any(is_read)
                || user.id != def.id && dominators.dominates_instr(def, user)
        }
    };
    func.iter_users(vreg).filter(|user| dominators.is_reachable(user.get_block())).all(is_dominated)
}

impl Executor<'_, '_> {
    /// Returns true if a write of `key` ignores EXEC.
    pub(super) fn is_scalar_cell(&self, key: CellKey) -> bool {
        match key {
            CellKey::Virtual(index) => self.cells.virtual_cells[index as usize].is_scalar,
            CellKey::Physical(reg) => classify_phys_reg(reg) == RegisterKind::Scalar,
            CellKey::Incoming(phi_index, _) => self.program.phis[phi_index].temp_storage.is_none(),
            CellKey::Spill(..) => false,
            CellKey::Mode | CellKey::State => true,
        }
    }

    /// Returns the value of `key` in the lanes in which the condition `context` is true.
    pub(super) fn read_cell(&mut self, key: CellKey, context: NodeId) -> NodeId {
        if let CellKey::Virtual(index) = key
            && self.cells.has_dominating_def(key)
        {
            return self.read_definition(self.cells.virtual_cells[index as usize].definition, context);
        }
        let (mut remaining, mut cases, mut last) = (context, SmallVec::<_, 4>::new(), None);
        for write in self.cells.writes.get(&key).into_iter().flatten().rev() {
            let condition = self.graph.constrain_condition(write.guard, remaining);
            if condition == NodeId::TRUE {
                last = Some(self.graph.resolve_merges(write.value, remaining));
                break;
            } else if condition != NodeId::FALSE {
                let lanes = self.graph.intersect_conditions(remaining, write.guard);
                cases.push((condition, self.graph.resolve_merges(write.value, lanes)));
                remaining = self.graph.subtract_condition(remaining, write.guard);
            }
        }
        let last = last.unwrap_or_else(|| self.build_initial_value(key));
        if cases.is_empty() {
            return last;
        }
        let merge =
            cases.iter().rfold(last, |rest, &(condition, value)| self.graph.build_merge(condition, value, rest));
        let arms = cases.iter().map(|case| case.1).chain([last]).collect_vec();
        let value = self.matcher.match_merge(self.graph, context, merge, &arms);
        // The next read in this region then takes constant time.
        if !matches!(key, CellKey::Incoming(..)) {
            self.append_write(key, GuardedWrite { guard: context, value });
        }
        value
    }

    fn read_definition(&mut self, definition: Option<Definition>, context: NodeId) -> NodeId {
        let Some(Definition { reach, lanes, value, enclosing_loop }) = definition else {
            return self.graph.build_undefined(32);
        };
        let condition = self.graph.constrain_condition(lanes, context);
        if condition == NodeId::TRUE {
            return self.graph.resolve_merges(value, context);
        }
        let earlier = match enclosing_loop {
            Some(index) => {
                let guard = self.graph.intersect_conditions(reach, lanes);
                self.build_earlier_write(index, GuardedWrite { guard, value })
            }
            None => self.graph.build_undefined(32),
        };
        self.graph.build_merge(condition, value, earlier)
    }

    /// Returns the value of the latest execution of `write` before the current iteration of a loop.
    pub(super) fn build_earlier_write(&mut self, index: LoopIndex, write: GuardedWrite) -> NodeId {
        let name = self.graph.intern_name(format!("earlier write in loop {index}"));
        if !self.loops.is_invariant(self.graph, index, write.value) {
            return self.graph.build_function((name, 0), FunctionClass::History, 32, &[write.guard, write.value]);
        }
        let has_written = self.graph.build_function((name, 0), FunctionClass::History, 1, &[write.guard, NodeId::TRUE]);
        let (has_written, undefined) = (self.graph.build_atom(has_written), self.graph.build_undefined(32));
        self.graph.build_merge(has_written, write.value, undefined)
    }

    pub(super) fn build_initial_value(&mut self, key: CellKey) -> NodeId {
        match key {
            CellKey::Physical(reg::SGPR_NULL | reg::SGPR_NULL_HI | reg::EXEC_HI) => self.graph.build_constant(0, 32),
            CellKey::Physical(reg) => {
                let (width, is_uniform) = (if reg == reg::SCC { 1 } else { 32 }, self.is_scalar_cell(key));
                let input = self.graph.get_variable(Variable::Input(Input::Register(reg)), width, is_uniform);
                self.graph.build_resize(input, 32)
            }
            CellKey::Incoming(..) if !self.open_loops.is_empty() => {
                self.graph.create_variable(Variable::Untracked, 32, false)
            }
            CellKey::Virtual(_) | CellKey::Incoming(..) | CellKey::Spill(..) => self.graph.build_undefined(32),
            CellKey::Mode => self.build_initial_mode(),
            CellKey::State => self.graph.get_initial_state(),
        }
    }

    fn build_initial_mode(&mut self) -> NodeId {
        let EntryMode { value, input_bits } = self.program.entry_mode;
        let (mut mode, mut offset) =
            (self.graph.get_variable(Variable::Input(Input::Register(reg::MODE)), 32, true), 0);
        while !input_bits >> offset != 0 {
            offset += (input_bits >> offset).trailing_ones();
            let width = (input_bits >> offset).trailing_zeros();
            let field = self.graph.build_constant((value >> offset).into(), width);
            (mode, offset) = (self.graph.build_insert(mode, offset, field), offset + width);
        }
        mode
    }

    /// Writes `value` to `key` in the lanes in which the condition `lanes` is true.
    pub(super) fn write_cell(&mut self, key: CellKey, lanes: NodeId, value: NodeId) {
        let value = self.matcher.match_value(self.graph, value);
        if let CellKey::Virtual(index) = key
            && self.cells.has_dominating_def(key)
        {
            let enclosing_loop = self.open_loops.last().map(|open_loop| open_loop.index);
            self.cells.virtual_cells[index as usize].definition =
                Some(Definition { reach: self.reach, lanes, value, enclosing_loop });
            return;
        }
        let guard = self.graph.intersect_conditions(self.reach, lanes);
        for depth in 0..self.open_loops.len() {
            let (is_scalar, open_loop) = (self.is_scalar_cell(key), &mut self.open_loops[depth]);
            let (header, entry_lanes) = (open_loop.header, open_loop.writable_lanes);
            if let CellKey::Incoming(..) = key {
                open_loop.first_incoming_writes.entry(key).or_insert(self.cells.writes.get(&key).map_or(0, Vec::len));
            } else if !open_loop.written_cells.contains(&key) {
                self.report_cause(UnknownCause::Unsupported);
            }
            if !is_scalar && !self.graph.implies_condition(guard, entry_lanes) {
                self.request_relaxation(Relaxation::ArbitraryExec(header));
            }
        }
        self.append_write(key, GuardedWrite { guard, value });
    }

    fn append_write(&mut self, key: CellKey, write: GuardedWrite) {
        let writes = self.cells.writes.entry(key).or_default();
        // The writes of an incoming value keep their indices, for `OpenLoop::first_incoming_writes`.
        while !matches!(key, CellKey::Incoming(..))
            && writes.pop_if(|older| self.graph.implies_condition(older.guard, write.guard)).is_some()
        {}
        writes.push(write);
    }

    /// Returns the union of the guards of the writes of `key`, starting at index `first`.
    pub(super) fn unite_guards(&mut self, key: CellKey, first: usize) -> NodeId {
        let writes = self.cells.writes.get(&key).into_iter().flatten().skip(first);
        writes.fold(NodeId::FALSE, |union, write| self.graph.unite_conditions(union, write.guard))
    }
}
