//! Call sequences whose callee or SGPR arguments are in VGPRs, and so may be divergent.

use itertools::Itertools;
use mir::target::{Flag, PhysReg, RegFile, op, reg};
use mir::{
    Diagnostic, Function, InsertPoint, Instr, InstrId, MemFlags, MemOperand, OperandRef, PRIVATE_ADDRESS_SPACE,
    RegOperand, VReg,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::super::reg_classes::{get_size_in_bits, is_vector_operand, is_vgpr_to_sgpr_copy};

/// The maximum number of instructions between the copy of an argument and its call.
const SCAN_LIMIT: usize = 1024;

const STACK_POINTER_SGPR: usize = 32;

/// The instructions that a waterfall loop repeats for one call. Each iteration must set up the arguments and copy the
/// results.
pub(super) struct CallSequence {
    pub(super) first: InstrId,
    pub(super) last: InstrId,
    /// The vector operands that must be uniform in each iteration.
    pub(super) operands: Vec<OperandRef>,
}

/// Returns the call that uses the physical SGPR defined by `copy` as an argument.
pub(crate) fn find_call_for_argument_copy(copy: Instr) -> Option<Instr> {
    let (dst, source) = copy.as_copy()?;
    let is_argument = dst.reg.as_phys_reg()?.get_file_and_index().is_some() && source.reg.as_vreg().is_some();
    (is_argument && is_vgpr_to_sgpr_copy(copy) && get_size_in_bits(copy.func, source).is_multiple_of(32))
        .then_some(())?;
    let mut following = copy.iter_following().filter(|instr| !instr.opcode().is_debug()).take(SCAN_LIMIT);
    let next = following.find(|instr| instr.reads_register(dst.reg) || instr.modifies_register(dst.reg))?;
    let (first, _) = find_call_sequence_bounds(next)
        .filter(|_| next.opcode() == op::SI_CALL_ISEL && next.reads_register(dst.reg))?;
    first.is_before(copy).then_some(next)
}

/// Returns the `ADJCALLSTACKUP` of `call`, and its last result copy or else its `ADJCALLSTACKDOWN`.
fn find_call_sequence_bounds(call: Instr) -> Option<(Instr, Instr)> {
    let first = call.iter_preceding().find(|instr| instr.opcode() == op::ADJCALLSTACKUP)?;
    let end = call.iter_following().find(|instr| instr.opcode() == op::ADJCALLSTACKDOWN)?;
    let results = end
        .iter_following()
        .filter(|instr| !instr.opcode().is_debug())
        .take_while(|instr| instr.as_copy().is_some_and(|(_, source)| call.find_def_index(source.reg).is_some()));
    Some((first, results.last().unwrap_or(end)))
}

impl CallSequence {
    /// Returns the sequence of `call` if it needs a waterfall loop.
    pub(super) fn find_divergent_sequence(call: Instr) -> Option<CallSequence> {
        let (first, last) = find_call_sequence_bounds(call)?;
        let setup = first.iter_following().take_while(|instr| instr.id != call.id);
        let arguments =
            setup.filter(|&copy| find_call_for_argument_copy(copy).is_some()).map(|copy| copy.get_operand_ref(1));
        let callee = is_vector_operand(call.func, call.get_operand(0)).then(|| call.get_operand_ref(0));
        let operands: Vec<OperandRef> = callee.into_iter().chain(arguments).collect();
        (!operands.is_empty()).then_some(CallSequence { first: first.id, last: last.id, operands })
    }

    /// Moves the code that does not set up `call` above the sequence, if any of it cannot run inside the loop.
    /// SelectionDAG may schedule any computation there. `needs_own_loop` identifies other waterfall instructions.
    pub(super) fn hoist_unrelated_instrs(
        &self,
        func: &mut Function,
        call: InstrId,
        needs_own_loop: impl Fn(InstrId) -> bool,
    ) -> Result<(), Diagnostic> {
        let iter_instrs = || func.get_instr(self.first).iter_following().take_while_inclusive(|instr| instr.id != call);
        // The loop header reads `operands`.
        let defines_operand = |instr: Instr| {
            let mut vregs = self.operands.iter().filter_map(|&operand_ref| func.get_operand(operand_ref).as_vreg());
            vregs.any(|vreg| instr.modifies_register(vreg))
        };
        let must_hoist = |instr: Instr| {
            instr.id != call && (defines_operand(instr) || cannot_run_in_loop(instr) || needs_own_loop(instr.id))
        };
        let mut after_call = func.get_instr(call).iter_following().take_while(|instr| instr.id != self.last);
        if let Some(instr) = after_call.find(|&instr| cannot_run_in_loop(instr)) {
            return Err(create_unmovable_error(instr));
        }
        if !iter_instrs().any(must_hoist) {
            return Ok(());
        }
        let (mut defs, mut hoisted) = (ReachingDefs::default(), Vec::new());
        for instr in iter_instrs() {
            let is_setup = instr.id == call || is_call_setup(instr) || defs.depends_on_setup(instr);
            if is_setup && (must_hoist(instr) || defs.reads_hoisted_phys_reg(instr)) {
                return Err(create_unmovable_error(instr));
            }
            defs.record_instr(instr, is_setup);
            hoisted.extend((!is_setup).then_some(instr.id));
        }
        hoisted.into_iter().for_each(|id| func.move_to(id, InsertPoint::Before(self.first)));
        Ok(())
    }
}

fn create_unmovable_error(instr: Instr) -> Diagnostic {
    let message = "a call needs a waterfall loop, but this instruction can neither run inside the loop nor move above \
                   its ADJCALLSTACKUP";
    Diagnostic::from_line(instr.line(), message)
}

/// Returns true if an iteration of the loop, in which only some lanes are active, would compute a different result, or
/// would change the MODE of later iterations.
fn cannot_run_in_loop(instr: Instr) -> bool {
    let func = instr.func;
    let is_used_scalar =
        |def: RegOperand| def.reg.as_vreg().is_some_and(|vreg| func.is_sgpr(vreg) && func.count_uses(vreg) > 0);
    instr.is_convergent()
        || instr.has_property(Flag::Dpp)
        || instr.find_def_index(reg::MODE).is_some()
        || instr.reads_register(reg::EXEC) && instr.iter_defs().any(is_used_scalar)
}

/// Returns true if `instr` must stay between `ADJCALLSTACKUP` and the call: it defines an argument register,
/// addresses the outgoing arguments, or copies a `byval` one. No other memory access can alias these.
fn is_call_setup(instr: Instr) -> bool {
    let is_mutable_stack_access = |access: &MemOperand| {
        access.address_space == PRIVATE_ADDRESS_SPACE && !access.flags.contains(MemFlags::INVARIANT)
    };
    let stack_pointers = [Some(reg::SP_REG), PhysReg::from_file_index(RegFile::Scalar, STACK_POINTER_SGPR, 1)];
    instr.iter_defs().filter_map(|def| def.reg.as_phys_reg()).any(|reg| reg.get_file_and_index().is_some())
        || stack_pointers.into_iter().flatten().any(|reg| instr.reads_register(reg))
        || instr.get_mem_operands().iter().any(is_mutable_stack_access)
        || instr.is_in_bundle()
}

/// Records, during a forward scan of a call sequence, whether each register's latest def stays in the sequence.
#[derive(Default)]
struct ReachingDefs {
    setup_vregs: FxHashSet<VReg>,
    /// For each register unit that the sequence has defined.
    is_unit_from_setup: FxHashMap<usize, bool>,
    /// The units that the setup reads from before the sequence.
    incoming_units: FxHashSet<usize>,
}

fn iter_units(operands: impl Iterator<Item = RegOperand>) -> impl Iterator<Item = usize> {
    operands.filter_map(|operand| operand.reg.as_phys_reg()).flat_map(PhysReg::get_units)
}

impl ReachingDefs {
    fn record_instr(&mut self, instr: Instr, is_setup: bool) {
        if is_setup && !instr.opcode().is_debug() {
            let incoming = iter_units(instr.iter_uses()).filter(|unit| !self.is_unit_from_setup.contains_key(unit));
            self.incoming_units.extend(incoming);
            self.setup_vregs.extend(instr.iter_defs().filter_map(|def| def.reg.as_vreg()));
        }
        self.is_unit_from_setup.extend(iter_units(instr.iter_defs()).map(|unit| (unit, is_setup)));
    }

    /// Returns true if `instr` cannot move above the setup, because it uses a result or overwrites an input of it.
    fn depends_on_setup(&self, instr: Instr) -> bool {
        instr.iter_uses().filter_map(|used| used.reg.as_vreg()).any(|vreg| self.setup_vregs.contains(&vreg))
            || iter_units(instr.iter_uses()).any(|unit| self.is_unit_from_setup.get(&unit) == Some(&true))
            || iter_units(instr.iter_defs()).any(|unit| self.incoming_units.contains(&unit))
    }

    /// Returns true if `instr` uses a physical register, such as SCC, that would not survive into each iteration.
    fn reads_hoisted_phys_reg(&self, instr: Instr) -> bool {
        !instr.opcode().is_debug()
            && iter_units(instr.iter_uses()).any(|unit| self.is_unit_from_setup.get(&unit) == Some(&false))
    }
}
