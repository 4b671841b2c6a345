//! The options and the result of a run.

use super::dword_regs::iter_dword_regs;
use super::event::{Event, EventKind, EventLabel, LaneStore};
use super::inputs::Input;
use super::path::ExecutionPath;
use super::word::{Bits, Word, iter_lanes};
use crate::target::PhysReg;
use crate::{Function, Instr, InstrId, Properties, RegOperand};

/// The semantics of a `COPY` from or to `$scc`, which in LLVM depend on the pipeline stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SccCopySemantics {
    /// The register is a lane mask, as it is between SelectionDAG and `si-fix-sgpr-copies`.
    Mask,
    /// The register is 1 or 0, as it is everywhere else.
    Bit,
}

impl SccCopySemantics {
    /// Returns the semantics that the properties of `func` suggest.
    pub fn infer_from_stage(func: &Function) -> SccCopySemantics {
        let is_global_isel = func.properties.intersects(Properties::LEGALIZED | Properties::SELECTED);
        let has_vregs = func.iter_vregs().len() > 0;
        if func.is_ssa() && has_vregs && !is_global_isel { SccCopySemantics::Mask } else { SccCopySemantics::Bit }
    }
}

/// The options of a run.
#[derive(Clone, Copy, Debug)]
pub struct RunOptions {
    /// The maximum number of instructions to execute.
    pub fuel: u64,
    /// The semantics of SCC copies, or `None` to infer them from the function.
    pub scc_copy: Option<SccCopySemantics>,
    /// Whether a violated assumption makes a result undefined. Examples are an SGPR with a divergent value, an overflow
    /// under `nuw` and a NaN under `nnan`.
    pub models_poison: bool,
    /// Whether the run terminates at an undefined branch condition, EXEC mask or store address. Otherwise it continues
    /// with the arbitrary values of the undefined bits.
    pub stops_at_undefined: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        RunOptions { fuel: 1_000_000, scc_copy: None, models_poison: false, stops_at_undefined: true }
    }
}

/// The reason why a run terminated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TerminationReason {
    /// The function returned, or execution fell off its end.
    Finished,
    /// The run reached the limit of [`RunOptions::fuel`].
    OutOfFuel,
    /// This instruction has an undefined branch condition, EXEC mask or store address, or is a divergent scalar branch.
    Undefined(InstrId),
    /// The interpreter cannot determine the branch target of this instruction.
    Unsupported(InstrId),
    /// The run did not start, because a register of this instruction exceeds the storage limits.
    TooLarge(InstrId),
    /// The run did not start, because this instruction has a scalable vector type or a malformed operand.
    Malformed(InstrId),
}

/// The state after one instruction of a traced run.
pub struct TraceStep<'a> {
    /// The instruction.
    pub instr: Instr<'a>,
    /// The active lanes.
    pub exec: u64,
    /// The defs that are not dead, with their values.
    pub results: &'a [(RegOperand, Vec<Word>)],
    /// True if the interpreter treats the instruction as an arbitrary function or effect.
    pub is_opaque: bool,
}

/// The result of executing a function.
#[derive(Clone, Debug)]
pub struct RunResult {
    /// The reason why the run terminated.
    pub termination: TerminationReason,
    /// The events, in execution order.
    pub events: Vec<Event>,
    /// The number of executed instructions.
    pub step_count: u64,
    /// The live-in registers that the run read, and a bounded number of its other inputs, in the order of their first
    /// use.
    pub inputs: Vec<(Input, Word)>,
    pub(crate) path: ExecutionPath,
}

impl RunResult {
    /// Returns true if the run has an effect or an event with a defined value.
    pub(crate) fn has_observable_effect(&self) -> bool {
        self.events.iter().any(|event| {
            let is_defined =
                |word: &Word| word.shadow.undefined_bits != u32::MAX && event.lanes & !word.shadow.undefined_lanes != 0;
            let is_effect = event.values.is_empty() && !matches!(event.kind, EventKind::UnavailableOpcode(_));
            is_effect || event.values.iter().any(|value| is_defined(&value.1))
        })
    }

    fn find_result_event(&self, lane: usize) -> Option<&Event> {
        self.events.last().filter(|event| event.kind == EventKind::Result && event.lanes >> lane & 1 != 0)
    }

    /// Returns the value in `lane` of the result register `reg`, which has at most 128 bits. `lane` must be active at
    /// the end of the run.
    pub fn get_result_register(&self, reg: PhysReg, lane: usize) -> Option<Bits> {
        let result = self.find_result_event(lane)?;
        let words: Vec<_> =
            iter_dword_regs(reg).map(|word| result.find_word(EventLabel::Register(word))).collect::<Option<_>>()?;
        Some(Bits::from_words(words, lane))
    }

    /// Returns the low 128 bits in `lane` of the `number`th virtual register that the last instruction uses.
    pub fn get_result_operand(&self, number: u32, lane: usize) -> Option<Bits> {
        let result = self.find_result_event(lane)?;
        let words = (0..4).map_while(|word| result.find_word(EventLabel::Operand(number, word)));
        Some(Bits::from_words(words, lane)).filter(|bits| bits.width > 0)
    }

    /// Returns the stores of all lanes, in execution order.
    pub fn iter_stores(&self) -> impl Iterator<Item = LaneStore> {
        self.events.iter().flat_map(|event| iter_lanes(event.lanes).map_while(|lane| event.get_lane_store(lane)))
    }
}
