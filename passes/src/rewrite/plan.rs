//! The instructions that a rule has planned but that are not in the function yet.

use std::cell::RefCell;

use mir::target::{PhysReg, RegClass, RegFile, SubReg};
use mir::{InstrBuilder, InstrId, Operand, RegOperand, VReg};
use smallvec::SmallVec;

use super::scope::Scope;
use super::value::{Value, ValueOrigin};

/// The maximum number of instructions that one rule can plan, including those that it does not use.
pub(super) const MAX_STEPS: usize = 20;

/// One step of a plan. Planning must not modify the function, so physical registers of the right kind are placeholders
/// for the results until the plan is committed.
pub(crate) struct PlannedInstr {
    pub(super) instr: InstrBuilder,
    /// The register class of the result.
    pub(super) class: RegClass,
    /// The register class of the second result, such as a carry, which is dead.
    pub(super) flag_class: Option<RegClass>,
    /// The operands that use results of earlier steps.
    pub(super) inputs: SmallVec<PlannedUse, 3>,
    /// The instruction that defines the SCC value that this one reads.
    pub(super) scc_def: Option<InstrId>,
    /// True if the result is a lane mask that is zero in inactive lanes.
    pub(super) has_zero_inactive_lanes: bool,
    /// True if the result is 16 bits, zero-extended to a 32-bit register.
    pub(super) zeroes_high_half: bool,
}

impl PlannedInstr {
    /// Creates a step that uses no other step and has one result.
    pub(super) fn new(instr: InstrBuilder, class: RegClass) -> PlannedInstr {
        PlannedInstr {
            instr,
            class,
            flag_class: None,
            inputs: SmallVec::new(),
            scc_def: None,
            has_zero_inactive_lanes: false,
            zeroes_high_half: false,
        }
    }
}

/// The operand at `operand_index` reads subregister `sub` of the result of step `step_index`.
#[derive(Clone, Copy)]
pub(super) struct PlannedUse {
    pub(super) operand_index: usize,
    pub(super) step_index: usize,
    pub(super) sub: SubReg,
}

#[derive(Default)]
pub(super) struct Plan {
    /// The planned instructions, with defs before uses.
    pub(super) steps: Vec<PlannedInstr>,
    /// The instructions whose sources may change in bits that they do not demand.
    pub(super) affected_instrs: SmallVec<InstrId, 8>,
    /// The registers whose values may change in a way that only a debugger can observe.
    pub(super) changed_vregs: SmallVec<VReg, 8>,
}

/// Returns the placeholder for a result of class `class` of step `step`.
pub(super) fn get_placeholder_reg(class: RegClass, step: usize) -> Option<RegOperand> {
    let file = class.get_reg_file().unwrap_or(RegFile::Vector);
    let full_reg = PhysReg::from_file_index(file, 4 * step, class.get_bit_width().div_ceil(32) as usize)?;
    Some(
        if class.get_bit_width() == 16 { full_reg.get_sub_reg(SubReg::from_bit_range(0, 16)?)? } else { full_reg }
            .into(),
    )
}

impl Plan {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.steps.clear();
        self.affected_instrs.clear();
        self.changed_vregs.clear();
    }

    /// Empties the plan, and returns step `last` and the steps that it depends on, in order and with their indices.
    pub(super) fn take_required_steps(&mut self, last: usize) -> Vec<(usize, PlannedInstr)> {
        let mut required_mask = 1u32 << last;
        for step in (0..=last).rev() {
            if required_mask >> step & 1 != 0 {
                self.steps[step].inputs.iter().for_each(|input| required_mask |= 1 << input.step_index);
            }
        }
        self.steps.drain(..).enumerate().filter(|(step, _)| required_mask >> step & 1 != 0).collect()
    }
}

/// A scope with the plan for replacing its root.
pub(crate) struct Planner<'a> {
    pub(super) scope: Scope<'a>,
    pub(super) plan: RefCell<Plan>,
}

impl Planner<'_> {
    /// Appends `step` and returns the low `bits` bits of its result, or `None` if the plan is full.
    pub(super) fn push_step(&self, step: PlannedInstr, bits: u32) -> Option<Value> {
        let steps = &mut self.plan.borrow_mut().steps;
        (steps.len() < MAX_STEPS).then(|| steps.push(step))?;
        Some(Value::new(ValueOrigin::Planned(steps.len() - 1, 0), bits))
    }

    pub(super) fn get_step_class(&self, step: usize) -> RegClass {
        self.plan.borrow().steps[step].class
    }

    /// Returns true if the SALU can read `value`.
    pub(super) fn is_scalar(&self, value: Value) -> bool {
        match value.origin {
            ValueOrigin::Constant(_) | ValueOrigin::Scc(_) => true,
            _ if value.bits == 1 => false,
            ValueOrigin::Reg(vreg, _) => self.scope.func.is_sgpr(vreg),
            ValueOrigin::Planned(step, _) => self.get_step_class(step).is_sgpr(),
            ValueOrigin::Fixed(_) => value
                .original_operand
                .and_then(Operand::as_reg)
                .is_some_and(|reg_operand| self.scope.func.is_sgpr(reg_operand.reg)),
        }
    }
}
