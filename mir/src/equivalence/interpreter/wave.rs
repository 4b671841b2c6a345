//! The interpreter loop, which owns the state of a wave and dispatches each instruction to its executor.

use super::decode::program::{DecodedBlock, Program, Step, StepAction};
use super::event::EventKind;
use super::execute::alu::AluExecutor;
use super::execute::control_flow::{ControlFlowExecutor, DivergenceState};
use super::execute::control_transfer::ControlTransfer;
use super::execute::cross_lane::run_cross_lane;
use super::execute::effects::{EffectExecutor, has_effect, is_semantic_nop};
use super::execute::indexing::run_indexing;
use super::execute::memory_access::MemoryExecutor;
use super::execute::mode_access::run_mode_access;
use super::execute::moves::run_move;
use super::execute::permute::run_permutation;
use super::execute::phis::{run_phi_copy, run_phis};
use super::execute::spills::{SpillSlots, run_spill_or_restore};
use super::execute::uninterpreted::UninterpretedExecutor;
use super::fences::{is_cache_operation, is_fence};
use super::inputs::Inputs;
use super::run::{RunOptions, RunResult, TerminationReason, TraceStep};
use super::state::event_log::EventLog;
use super::state::input_source::InputSource;
use super::state::memory::Memory;
use super::state::mode_register::ModeRegister;
use super::state::path_recorder::PathRecorder;
use super::state::register_access::RegisterAccess;
use super::state::register_file::RegisterFile;
use super::state::step_counter::StepCounter;
use crate::target::{Flag, op};
use crate::{BlockId, Instr, RegFlags};

impl Program<'_> {
    /// Executes the function on `inputs`.
    pub fn execute_function(&self, inputs: &Inputs, options: &RunOptions) -> RunResult {
        run_program(self, inputs, options, None)
    }

    /// Executes the function on `inputs`, and calls `on_step` after each instruction.
    pub fn execute_with_trace(
        &self,
        inputs: &Inputs,
        options: &RunOptions,
        on_step: &mut dyn FnMut(TraceStep),
    ) -> RunResult {
        run_program(self, inputs, options, Some(on_step))
    }
}

type TraceCallback<'c> = Option<&'c mut dyn FnMut(TraceStep)>;

fn run_program(program: &Program, inputs: &Inputs, options: &RunOptions, mut on_step: TraceCallback) -> RunResult {
    let lane_count = program.func.subtarget.get_wave_size();
    let (input_source, steps) = (InputSource::new(inputs, lane_count), StepCounter::default());
    let mut wave = Wave {
        program,
        options,
        inputs: &input_source,
        steps: &steps,
        registers: RegisterFile::new(program, options, &input_source, &steps, inputs.compute_active_lanes(lane_count)),
        mode: ModeRegister::new(program, &input_source, inputs.seed),
        memory: Memory::new(&input_source, program.may_load_stored_values),
        spill_slots: SpillSlots::default(),
        divergence: DivergenceState::default(),
        events: EventLog::new(&steps),
        path: PathRecorder::new(&input_source, program.blocks.len()),
        is_opaque_step: false,
    };
    let termination = program.load_error.unwrap_or_else(|| wave.run_function(&mut on_step));
    RunResult {
        termination,
        events: wave.events.into_events(),
        step_count: steps.get_count(),
        inputs: input_source.take_reads(),
        path: wave.path.into_path(),
    }
}

struct Wave<'a> {
    program: &'a Program<'a>,
    options: &'a RunOptions,
    inputs: &'a InputSource<'a>,
    steps: &'a StepCounter,
    registers: RegisterFile<'a>,
    mode: ModeRegister<'a>,
    memory: Memory<'a>,
    spill_slots: SpillSlots,
    divergence: DivergenceState,
    events: EventLog<'a>,
    path: PathRecorder<'a>,
    /// Whether the current instruction is opaque. Only a traced run resets it.
    is_opaque_step: bool,
}

impl<'a> Wave<'a> {
    fn run_function(&mut self, on_step: &mut TraceCallback) -> TerminationReason {
        let (program, mut block_index, mut predecessor) = (self.program, 0, None);
        while let Some(block) = program.blocks.get(block_index) {
            self.path.enter_block(block_index);
            block_index = match (self.run_block(block, predecessor, on_step), block.fallthrough) {
                (ControlTransfer::Terminate(termination), _) => return termination,
                (ControlTransfer::Jump(target), _) => program.get_layout_index(target),
                (ControlTransfer::Next, Some(next)) => next,
                (ControlTransfer::Next, None) => {
                    self.as_effect_executor().record_live_outs(&program.live_out_regs);
                    break;
                }
            };
            predecessor = Some(block.id);
        }
        TerminationReason::Finished
    }

    fn run_block(
        &mut self,
        block: &DecodedBlock,
        predecessor: Option<BlockId>,
        on_step: &mut TraceCallback,
    ) -> ControlTransfer {
        let program = self.program;
        self.divergence.outgoing_exec = None;
        run_phis(&mut self.registers, program, block, predecessor);
        self.path.record_exec(self.registers.exec);
        self.steps.add_steps(block.phis.len() as u64);
        if let Some(on_step) = on_step {
            program.phis[block.phis.clone()].iter().for_each(|phi| self.emit_trace_step(phi.instr, on_step));
        }
        for step in &program.steps[block.steps.clone()] {
            if self.steps.get_count() >= self.options.fuel {
                return ControlTransfer::Terminate(TerminationReason::OutOfFuel);
            }
            self.steps.add_steps(1);
            let transfer = self.run_step(step);
            if let Some(on_step) = on_step
                && !matches!(step.action, StepAction::PhiCopy(..))
            {
                self.emit_trace_step(step.instr, on_step);
            }
            if self.registers.is_exec_undefined && self.options.stops_at_undefined {
                return ControlTransfer::Terminate(TerminationReason::Undefined(step.instr.id));
            }
            self.path.record_exec(self.registers.exec);
            if !matches!(transfer, ControlTransfer::Next) {
                return transfer;
            }
        }
        ControlTransfer::Next
    }

    fn run_step(&mut self, step: &Step) -> ControlTransfer {
        let (instr, exec) = (step.instr, self.registers.exec);
        if step.is_unavailable {
            self.events.record_event(
                exec,
                EventKind::UnavailableOpcode(instr.opcode().name()),
                Some(instr),
                Vec::new(),
            );
        }
        match &step.action {
            StepAction::Alu(alu) => self.as_alu_executor().run_alu(instr, alu),
            StepAction::Move(copy) => self.registers.copy_slots(&copy.sources, copy.target, exec),
            StepAction::Dual(components) => self.as_alu_executor().run_dual_issue(instr, components),
            StepAction::Memory(access) => return self.as_memory_executor().run_memory_access(instr, access),
            StepAction::StructuredOp(kind) => return self.as_control_flow_executor().run_structured_op(instr, *kind),
            StepAction::PhiCopy(phi_index, value, slots) => {
                let (phi, lanes) = (&self.program.phis[*phi_index], self.divergence.outgoing_exec.unwrap_or(exec));
                run_phi_copy(&mut self.registers, phi, *value, slots.as_ref(), lanes);
            }
            StepAction::Other if instr.opcode() == op::BUNDLE => {}
            StepAction::Other if instr.has_property(Flag::Return) => {
                self.as_effect_executor().record_return(instr);
                return ControlTransfer::Terminate(TerminationReason::Finished);
            }
            StepAction::Other if instr.has_property(Flag::Branch) => {
                return self.as_control_flow_executor().run_branch(instr);
            }
            StepAction::Other => self.try_run_data_movement(instr).unwrap_or_else(|| self.run_opaque_instr(instr)),
        }
        ControlTransfer::Next
    }

    /// Executes `instr` if it moves data between registers, lanes, spill slots or MODE. Returns `None` otherwise.
    fn try_run_data_movement(&mut self, instr: Instr) -> Option<()> {
        let registers = &mut self.registers;
        let is_spill = instr.has_property(Flag::Spill) && (instr.may_load() || instr.may_store());
        if is_spill {
            run_spill_or_restore(registers, &mut self.spill_slots, instr)
        } else {
            run_move(registers, instr)
        }
        .or_else(|| run_cross_lane(registers, instr))
        .or_else(|| run_permutation(registers, instr))
        .or_else(|| run_mode_access(registers, &mut self.mode, instr))
        .or_else(|| run_indexing(registers, instr))
    }

    /// Executes an instruction whose semantics are not modeled.
    fn run_opaque_instr(&mut self, instr: Instr) {
        if is_semantic_nop(instr) {
            if instr.opcode() != op::KILL {
                self.registers.clobber_other_defs(instr, &[]);
            }
        } else if is_fence(instr) || is_cache_operation(instr) {
            self.as_effect_executor().run_memory_ordering(instr);
        } else if has_effect(instr) {
            self.is_opaque_step = !instr.has_property(Flag::Call);
            self.as_effect_executor().run_effect(instr);
        } else {
            self.is_opaque_step = true;
            let (registers, generator) = (&mut self.registers, &self.inputs.generator);
            UninterpretedExecutor { registers, mode: &self.mode, generator }.run_uninterpreted_function(instr);
        }
    }

    fn emit_trace_step(&mut self, instr: Instr, on_step: &mut dyn FnMut(TraceStep)) {
        let live_defs = instr.iter_defs().filter(|def| !def.has_flags(RegFlags::DEAD));
        let results: Vec<_> =
            live_defs.map(|def| (def, self.registers.read_register_per_lane(def.as_use()).into_vec())).collect();
        let is_opaque = std::mem::take(&mut self.is_opaque_step);
        on_step(TraceStep { instr, exec: self.registers.exec, results: &results, is_opaque });
    }

    fn as_alu_executor(&mut self) -> AluExecutor<'_, 'a> {
        AluExecutor { registers: &mut self.registers, mode: &self.mode, path: &mut self.path }
    }

    fn as_memory_executor(&mut self) -> MemoryExecutor<'_, 'a> {
        let Wave { registers, memory, events, options, .. } = self;
        MemoryExecutor { registers, memory, events, options }
    }

    fn as_control_flow_executor(&mut self) -> ControlFlowExecutor<'_, 'a> {
        let Wave { registers, divergence, path, options, .. } = self;
        ControlFlowExecutor { registers, divergence, path, options }
    }

    fn as_effect_executor(&mut self) -> EffectExecutor<'_, 'a> {
        let Wave { registers, mode, events, inputs, .. } = self;
        EffectExecutor { registers, mode, events, inputs }
    }
}
