//! The state of a symbolic execution.

use rustc_hash::{FxHashMap, FxHashSet};

use super::block_order::BlockOrder;
use super::cells::Cells;
use super::loops::OpenLoop;
use super::memory::PendingStore;
use super::whole_wave::collect_whole_wave_instrs;
use crate::equivalence::interpreter::decode::program::Program;
use crate::equivalence::interpreter::run::SccCopySemantics;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{Graph, NodeId};
use crate::equivalence::symbolic::matching::{Assumptions, Failure, Loops, Matcher, Trace};
use crate::equivalence::symbolic::proof::UnknownCause;
use crate::{BlockId, Instr, InstrId};

/// What the executions of both functions share.
pub(crate) struct SharedState<'c> {
    pub graph: Graph,
    pub matcher: Matcher<'c>,
    pub trace: Trace,
    pub loops: Loops,
    pub assumptions: Assumptions,
    /// Each executed instruction, with the number of nodes before it.
    pub origins: Vec<(usize, InstrId)>,
}

/// A default assumption about a loop that turned out to be false.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Relaxation {
    /// The loop with this header does more to EXEC than to deactivate lanes.
    ArbitraryExec(BlockId),
    /// This scalar cell receives a divergent value in a loop.
    DivergentCell(CellKey),
    /// This cell starts as a canonical float, but may receive another value in a loop.
    NonCanonicalCell(CellKey),
}

/// The reason why an execution did not complete.
pub(crate) enum Stop {
    Failure(Failure),
    /// The execution must be repeated with these relaxations.
    Retry(Vec<Relaxation>),
}

#[derive(Clone, Copy)]
pub(crate) struct ExecutionOptions<'a> {
    pub scc_copy: SccCopySemantics,
    /// Whether accesses at constant distances from each other are put in a canonical order.
    pub reorders_memory: bool,
    /// Whether a loop-carried value that starts as a canonical float is assumed to remain one.
    pub infers_canonical_floats: bool,
    pub relaxations: &'a FxHashSet<Relaxation>,
}

/// An edge whose target has not been executed yet.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    /// The condition that the wave takes the edge.
    pub reach: NodeId,
    pub exec: NodeId,
}

pub(crate) struct Executor<'a, 'c> {
    pub(super) program: &'a Program<'a>,
    pub(super) options: ExecutionOptions<'a>,
    pub(super) graph: &'a mut Graph,
    pub(super) matcher: &'a mut Matcher<'c>,
    pub(super) trace: &'a mut Trace,
    pub(super) loops: &'a mut Loops,
    pub(super) assumptions: &'a mut Assumptions,
    pub(super) origins: &'a mut Vec<(usize, InstrId)>,
    pub(super) order: &'a BlockOrder,
    pub(super) whole_wave_instrs: FxHashSet<InstrId>,
    pub(super) cells: Cells,
    pub(super) instr: Option<InstrId>,
    /// The uniform condition that the wave executes the current instruction.
    pub(super) reach: NodeId,
    /// The condition that a lane's bit of EXEC is set. It is meaningful only where `reach` is true.
    pub(super) exec: NodeId,
    /// The lanes that were active before the latest else restored EXEC.
    pub(super) then_lanes: NodeId,
    /// The lanes that leave the current block, if an intrinsic has already changed EXEC for its branch.
    pub(super) outgoing_exec: Option<NodeId>,
    pub(super) edges: Vec<Edge>,
    /// Indices in `edges`, by target.
    pub(super) incoming_edges: FxHashMap<BlockId, Vec<usize>>,
    /// The loops that contain the current block, outermost first.
    pub(super) open_loops: Vec<OpenLoop>,
    /// Whether each lane reads its own value of a divergent scalar register, as in a waterfall loop.
    pub(super) reads_scalars_per_lane: bool,
    pub(super) pending_stores: Vec<PendingStore>,
    /// The index of the latest `G_FREEZE` of each value.
    pub(super) freeze_counts: FxHashMap<NodeId, u32>,
    /// The first reason to stop. The current step still completes, with meaningless results.
    pub(super) stop: Option<Stop>,
}

impl<'a, 'c> Executor<'a, 'c> {
    /// Executes `program`, and returns the state at its end.
    pub fn run_program(program: &Program, options: ExecutionOptions, shared: &mut SharedState) -> Result<NodeId, Stop> {
        let SharedState { graph, matcher, trace, loops, assumptions, origins } = shared;
        let (order, exec) = (&BlockOrder::compute(program.func), graph.get_initial_exec());
        let cells = Cells::new(program, &order.dominators);
        let (edges, incoming_edges, open_loops, pending_stores) = Default::default();
        let mut executor = Executor {
            program,
            options,
            graph,
            matcher,
            trace,
            loops,
            assumptions,
            origins,
            order,
            whole_wave_instrs: collect_whole_wave_instrs(program.func),
            cells,
            instr: None,
            reach: NodeId::TRUE,
            exec,
            then_lanes: NodeId::FALSE,
            outgoing_exec: None,
            edges,
            incoming_edges,
            open_loops,
            pending_stores,
            freeze_counts: FxHashMap::default(),
            reads_scalars_per_lane: false,
            stop: None,
        };
        executor.run_blocks()?;
        let state = executor.read_cell(CellKey::State, NodeId::TRUE);
        executor.check_stop().map(|()| state)
    }

    /// Returns the condition that a lane executes the current instruction.
    pub(super) fn get_active_lanes(&mut self) -> NodeId {
        self.graph.intersect_conditions(self.reach, self.exec)
    }

    pub(super) fn report_failure(&mut self, mut failure: Failure) {
        let side = usize::from(self.matcher.is_in_rewrite());
        failure.instrs[side] = failure.instrs[side].or(self.instr);
        self.stop.get_or_insert(Stop::Failure(failure));
    }

    pub(super) fn report_cause(&mut self, cause: UnknownCause) {
        self.report_failure(Failure::new(cause, None, None));
    }

    /// Records the flags with which `instr` of the original computes `result`, or checks those of the rewrite.
    pub(super) fn check_flags(&mut self, instr: Instr, result: NodeId) {
        if !self.matcher.is_in_rewrite() {
            self.assumptions.record_flags(instr.opcode(), result, instr.flags());
        } else if !self.assumptions.permits_flags(instr.opcode(), result, instr.flags()) {
            self.report_cause(UnknownCause::AddedAssumption);
        }
    }

    pub(super) fn request_relaxation(&mut self, relaxation: Relaxation) {
        if let Stop::Retry(relaxations) = self.stop.get_or_insert(Stop::Retry(Vec::new())) {
            relaxations.push(relaxation);
        }
    }

    pub(super) fn check_stop(&mut self) -> Result<(), Stop> {
        if self.graph.is_exhausted() {
            self.stop = None;
            self.report_cause(UnknownCause::TooComplex);
        }
        self.stop.take().map_or(Ok(()), Err)
    }
}
