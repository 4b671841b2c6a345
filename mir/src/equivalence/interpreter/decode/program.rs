//! A function, decoded once so that it can be executed many times.

use std::ops::Range;

use itertools::Itertools;

use super::access::MemoryAccess;
use super::mode_fields::EntryMode;
use super::slots::{DecodedAlu, DecodedMove, SlotResolver, SourceSlots};
use super::storage::{MAX_CLASS_BITS, RegisterKind, RegisterStorage, classify_vreg, find_oversized_instr};
use super::structured_op::{StructuredOp, match_structured_op};
use crate::equivalence::interpreter::run::TerminationReason;
use crate::semantics::Alu;
use crate::target::{Flag, PhysReg, family, op, reg};
use crate::verify::find_unsupported_instr;
use crate::{BlockId, Function, Instr, Operand, Reg, RegFlags, RegOperand, StackObject, VReg};

#[derive(Debug)]
pub(crate) enum StepAction {
    Alu(Box<DecodedAlu>),
    Dual(Box<[DecodedAlu; 2]>),
    Move(DecodedMove),
    Memory(Box<MemoryAccess>),
    StructuredOp(StructuredOp),
    /// Copies the active lanes of an incoming value to the vector PHI with this index, in a successor.
    PhiCopy(usize, RegOperand, Option<SourceSlots>),
    /// Any other instruction, which is dispatched by opcode at run time.
    Other,
}

pub(crate) struct Step<'f> {
    pub instr: Instr<'f>,
    pub action: StepAction,
    /// Whether the subtarget lacks the opcode.
    pub is_unavailable: bool,
}

impl<'f> Step<'f> {
    fn new(instr: Instr<'f>, action: StepAction) -> Step<'f> {
        Step { instr, action, is_unavailable: !instr.func.subtarget.can_encode(instr.opcode()) }
    }
}

/// A decoded PHI. A scalar PHI takes the value for the edge that the wave took. A vector PHI collects each lane's value
/// in `temp_storage` when that lane leaves a predecessor, like the copies that PHI elimination inserts.
pub(crate) struct DecodedPhi<'f> {
    pub instr: Instr<'f>,
    pub result: RegOperand,
    pub temp_storage: Option<RegisterStorage>,
}

pub(crate) struct DecodedBlock {
    pub id: BlockId,
    pub steps: Range<usize>,
    pub phis: Range<usize>,
    /// Whether the block may activate lanes, which then also need their PHI values.
    pub widens_exec: bool,
    /// The layout index of the fallthrough successor.
    pub fallthrough: Option<usize>,
}

/// A decoded function.
pub struct Program<'f> {
    pub(crate) func: &'f Function,
    pub(crate) steps: Vec<Step<'f>>,
    pub(crate) phis: Vec<DecodedPhi<'f>>,
    /// In layout order.
    pub(crate) blocks: Vec<DecodedBlock>,
    /// Maps a block number to its index in `blocks`.
    layout_indices: Vec<usize>,
    pub(crate) storage: Vec<RegisterStorage>,
    pub(crate) cell_count: u32,
    /// The address of each stack object.
    pub(crate) frame_addresses: Vec<u32>,
    /// The registers that are observable if execution falls off the end of the function.
    pub(crate) live_out_regs: Vec<PhysReg>,
    /// Whether any load may observe a stored value.
    pub(crate) may_load_stored_values: bool,
    pub(crate) entry_mode: EntryMode,
    /// The reason why the function cannot be executed. If it is set, nothing is decoded.
    pub(crate) load_error: Option<TerminationReason>,
}

impl<'f> Program<'f> {
    /// Decodes `func`, which must pass the verifier.
    pub fn new(func: &'f Function) -> Program<'f> {
        let mut program = Program {
            func,
            steps: Vec::with_capacity(func.count_instrs()),
            phis: Vec::new(),
            blocks: Vec::new(),
            layout_indices: vec![0; func.count_blocks()],
            storage: Vec::new(),
            cell_count: 0,
            frame_addresses: compute_frame_layout(func),
            live_out_regs: collect_live_out_regs(func),
            may_load_stored_values: false,
            entry_mode: EntryMode::new(func),
            load_error: find_unsupported_instr(func)
                .map(|(instr, _)| TerminationReason::Malformed(instr.id))
                .or_else(|| find_oversized_instr(func).map(TerminationReason::TooLarge)),
        };
        if program.load_error.is_some() {
            return program;
        }
        program.storage = func.iter_vregs().map(|vreg| program.allocate_storage(vreg)).collect();
        func.iter_blocks()
            .enumerate()
            .for_each(|(layout_index, block)| program.layout_indices[func.get_block(block).number()] = layout_index);

        let mut phi_copies: Vec<Vec<Step>> = func.iter_blocks().map(|_| Vec::new()).collect();
        let phis: Vec<_> = func.iter_blocks().map(|block| program.add_phis(block, &mut phi_copies)).collect();
        for ((block, phis), phi_copies) in func.iter_blocks().zip(phis).zip(phi_copies) {
            program.add_block(block, phis, phi_copies);
        }
        let may_load_stored_value = |step: &Step| match &step.action {
            StepAction::Memory(access) => step.instr.may_load() && !access.is_invariant,
            _ => false,
        };
        program.may_load_stored_values = program.steps.iter().any(may_load_stored_value);
        program
    }

    pub(crate) fn get_layout_index(&self, block: BlockId) -> usize {
        self.layout_indices[self.func.get_block(block).number()]
    }

    fn get_slot_resolver(&self) -> SlotResolver<'_> {
        SlotResolver { func: self.func, storage: &self.storage }
    }

    fn allocate_storage(&mut self, vreg: VReg) -> RegisterStorage {
        let kind = classify_vreg(self.func, vreg);
        let bits = if kind == RegisterKind::Condition { 1 } else { self.func.get_bit_width(vreg).unwrap_or(32) };
        // The storage limits do not count a register without defs or uses, so it must not be allocated in full.
        let is_unused = || self.func.count_defs(vreg) + self.func.count_uses(vreg) == 0;
        let bits = if bits > MAX_CLASS_BITS && is_unused() { 32 } else { bits };
        self.cell_count += bits.div_ceil(32);
        RegisterStorage { first_cell: self.cell_count - bits.div_ceil(32), bits, kind }
    }

    fn add_phis(&mut self, block: BlockId, phi_copies: &mut [Vec<Step<'f>>]) -> Range<usize> {
        let first = self.phis.len();
        for (instr, result) in self.func.iter_phis(block).filter_map(|instr| Some((instr, instr.get_dst()?))) {
            let vector_vreg =
                result.reg.as_vreg().filter(|vreg| self.storage[vreg.index()].kind != RegisterKind::Scalar);
            let temp_storage = vector_vreg.map(|vreg| self.allocate_storage(vreg));
            for (_, value, predecessor) in instr.iter_incoming() {
                let Some(temp_storage) = temp_storage else { break };
                let action = StepAction::PhiCopy(
                    self.phis.len(),
                    value,
                    self.get_slot_resolver().resolve_copy_slots(temp_storage, value, temp_storage.bits),
                );
                phi_copies[self.get_layout_index(predecessor)].push(Step::new(instr, action));
            }
            self.phis.push(DecodedPhi { instr, result, temp_storage });
        }
        first..self.phis.len()
    }

    fn decode_instr(&self, instr: Instr) -> StepAction {
        let resolver = self.get_slot_resolver();
        if let Some(kind) = match_structured_op(instr) {
            StepAction::StructuredOp(match kind {
                StructuredOp::IfBreak { .. } => StructuredOp::IfBreak { is_masked: !has_local_valu_condition(instr) },
                kind => kind,
            })
        } else if let Some(alu) = Alu::decode_arithmetic(instr) {
            let step = resolver.decode_alu(instr, alu);
            step.as_move().map_or_else(|| StepAction::Alu(Box::new(step)), StepAction::Move)
        } else if let Some(copy) = resolver.decode_copy(instr) {
            StepAction::Move(copy)
        } else if let Some(access) = MemoryAccess::from_instr(instr) {
            StepAction::Memory(Box::new(access))
        } else if let Some(components) = Alu::decode_dual_issue(instr) {
            StepAction::Dual(Box::new(components.map(|alu| resolver.decode_alu(instr, alu))))
        } else {
            StepAction::Other
        }
    }

    fn add_block(&mut self, id: BlockId, phis: Range<usize>, mut phi_copies: Vec<Step<'f>>) {
        let (func, first) = (self.func, self.steps.len());
        let (mut hoisted, mut widens_exec, is_loop_header) = (Vec::new(), false, is_divergent_loop_header(func, id));
        for instr in func.iter_instrs(id).filter(|instr| !instr.opcode().is_phi() && !instr.opcode().is_debug()) {
            if instr.has_property(Flag::Terminator) {
                self.steps.append(&mut phi_copies);
            }
            let action = self.decode_instr(instr);
            widens_exec |=
                !is_loop_header && !instr.has_property(Flag::Terminator) && instr.find_def_index(reg::EXEC).is_some();
            if let StepAction::StructuredOp(kind @ (StructuredOp::Else | StructuredOp::EndCf)) = action {
                widens_exec = true;
                // LLVM restores EXEC at the start of the block, unless the saved mask is defined in that block.
                let is_local = |mask: RegOperand| {
                    mask.reg
                        .as_vreg()
                        .and_then(|vreg| func.get_vreg_def(vreg))
                        .is_none_or(|def| def.get_block() == id && !def.opcode().is_phi())
                };
                let is_hoisted = !instr.has_property(Flag::Generic) && !instr.iter_uses().next().is_some_and(is_local);
                let kind = if kind == StructuredOp::Else { StructuredOp::ElseRestoreExec } else { kind };
                if is_hoisted { &mut hoisted } else { &mut self.steps }
                    .push(Step::new(instr, StepAction::StructuredOp(kind)));
                if kind == StructuredOp::EndCf {
                    continue;
                }
            }
            self.steps.push(Step::new(instr, action));
        }
        self.steps.append(&mut phi_copies);
        self.steps.splice(first..first, hoisted);
        let next = func.get_next_block(id).filter(|next| func.get_block(id).iter_successors().contains(next));
        let next = next.map(|next| self.get_layout_index(next));
        self.blocks.push(DecodedBlock { id, steps: first..self.steps.len(), phis, widens_exec, fallthrough: next });
    }
}

/// Returns true if an `SI_LOOP` branches to `block`. The lanes that have left that loop must keep their PHI values.
fn is_divergent_loop_header(func: &Function, block: BlockId) -> bool {
    let is_back_edge = |instr: Instr| instr.opcode() == op::SI_LOOP && instr.get_operand(1) == Operand::Block(block);
    let mut predecessors = func.get_block(block).predecessors().iter();
    predecessors.any(|&predecessor| func.iter_terminators_backward(predecessor).any(is_back_edge))
}

/// Returns true if a VALU instruction in the same block defines the lane mask that is the condition of `if_break`. llc
/// assumes that such a mask is zero in inactive lanes.
fn has_local_valu_condition(if_break: Instr) -> bool {
    let condition = if_break.get_reg(1).and_then(|condition| condition.reg.as_vreg());
    let lane_mask = condition.filter(|&vreg| classify_vreg(if_break.func, vreg) == RegisterKind::Scalar);
    let def = lane_mask.and_then(|vreg| if_break.func.get_vreg_def(vreg));
    if_break.opcode() == op::SI_IF_BREAK
        && def.is_some_and(|def| def.has_property(Flag::Valu) && def.get_block() == if_break.get_block())
}

fn compute_frame_layout(func: &Function) -> Vec<u32> {
    let mut end = 0x100u32;
    let assign_address = |object: &StackObject| {
        let start = end.checked_next_multiple_of(object.alignment.clamp(4, 1 << 16) as u32).unwrap_or(0);
        end = start.wrapping_add(object.size.max(1) as u32);
        start
    };
    func.info.stack.iter().map(assign_address).collect()
}

/// Returns the physical registers that `func` defines and does not kill, or none if it returns, calls or traps.
fn collect_live_out_regs(func: &Function) -> Vec<PhysReg> {
    let mut written: Vec<PhysReg> = Vec::new();
    if func.iter_all_instrs().any(|instr| {
        instr.opcode().has_any_property(&[Flag::Return, Flag::Call]) || instr.get_family() == family::S_TRAP
    }) {
        return written;
    }
    for instr in func.iter_all_instrs() {
        for operand in instr.iter_uses().chain(instr.iter_defs()) {
            let Reg::Physical(reg) = operand.reg else { continue };
            if operand.is_def() || operand.has_flags(RegFlags::KILL) {
                written.retain(|earlier| !earlier.overlaps_reg(reg));
            }
            if operand.is_def() && !operand.flags.intersects(RegFlags::DEAD | RegFlags::IMPLICIT) && reg != reg::SCC {
                written.push(reg);
            }
        }
    }
    written
}
