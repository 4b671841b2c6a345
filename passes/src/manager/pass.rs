//! The definition of a pass, with the function properties that it requires and sets.

use mir::target::{Flag, Opcode};
use mir::{Diagnostic, Function, Instr, Properties};

use crate::Context;

bitflags::bitflags! {
    /// Properties of a function that a pass can require, like LLVM's `MachineFunctionProperties`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Stage: u8 {
        /// Each virtual register has one def.
        const SSA = 1 << 0;
        /// There are no generic instructions.
        const SELECTED = 1 << 1;
        /// Instruction selection has not run yet.
        const GENERIC = 1 << 2;
        /// Generic virtual registers have register banks.
        const BANKS = 1 << 3;
        /// There are no virtual registers.
        const ALLOCATED = 1 << 4;
        /// No vector register is copied to an SGPR. As in llc, a pass that requires this must also tolerate its
        /// absence; the requirement only orders it after the pass that sets the property.
        const LEGAL_COPIES = 1 << 5;
        /// Each use of a virtual register follows its def, which the verifier, like llc's, does not always enforce. A
        /// pass that requires this skips a function that lacks it.
        const DEFINED_FIRST = 1 << 6;
    }
}

/// How a pass changes the [`Stage`] of a function. All other properties are preserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    /// The properties that the pass sets.
    pub gives: Stage,
    /// The properties that the pass clears.
    pub loses: Stage,
}

impl Effect {
    /// Preserves all properties, as an optimization does.
    pub const KEEPS_ALL: Effect = Effect::from_set_properties(Stage::empty());

    /// Returns the effect that sets `gives` and preserves all other properties.
    pub const fn from_set_properties(gives: Stage) -> Effect {
        Effect { gives, loses: Stage::empty() }
    }
}

/// A transformation of one function.
#[derive(Clone, Copy)]
pub struct Pass {
    /// The name in `-passes=`, and the target of the pass's `log` messages.
    pub name: &'static str,
    /// A one-line description.
    pub summary: &'static str,
    /// The properties that the input must have.
    pub needs: Stage,
    /// The properties that the pass sets and clears.
    pub effect: Effect,
    /// True for an optimization, which skips `optnone` functions.
    pub is_optional: bool,
    /// The entry point. An error describes input that the pass does not support.
    pub run: fn(&mut Function, &mut Context) -> Result<(), Diagnostic>,
}

impl Pass {
    /// Creates an optional pass on selected MIR that preserves all properties, such as one that calls
    /// [`rewrite::run`](crate::rewrite::run).
    pub const fn peephole(
        name: &'static str,
        summary: &'static str,
        run: fn(&mut Function, &mut Context) -> Result<(), Diagnostic>,
    ) -> Pass {
        let needs = Stage::LEGAL_COPIES.union(Stage::DEFINED_FIRST);
        Pass { name, summary, needs, effect: Effect::KEEPS_ALL, is_optional: true, run }
    }

    /// Returns an error if the pass has created an opcode that the subtarget lacks. `old_opcodes` is
    /// [`Function::get_unavailable_opcodes`] before the pass.
    pub fn check_new_opcodes(&self, func: &Function, old_opcodes: &[Opcode]) -> Result<(), Diagnostic> {
        let created: Vec<_> = func.get_unavailable_opcodes().iter().filter(|new| !old_opcodes.contains(new)).collect();
        // A required pass has to lower the input's unavailable opcodes too, and may find no available equivalent.
        if created.is_empty() || !self.is_optional && !old_opcodes.is_empty() {
            return Ok(());
        }
        func.iter_all_instrs().find(|instr| created.contains(&&instr.opcode())).map_or(Ok(()), |instr| {
            let (opcode, cpu) = (instr.opcode(), func.subtarget.cpu());
            let message =
                format!("{} created {opcode} in '{}', but {cpu} has no such instruction", self.name, func.name);
            Err(Diagnostic::from_line(instr.line(), message))
        })
    }

    /// Returns an error if `func` lacks a property in `needs`.
    pub fn check_stage(&self, func: &Function) -> Result<(), Diagnostic> {
        let make_error = |line, requirement: &str, violation: &str| {
            Err(Diagnostic::from_line(
                line,
                format!("{} needs {requirement}, but in '{}' {violation}", self.name, func.name),
            ))
        };
        let find_first_generic = || func.iter_all_instrs().find(|instr| instr.has_property(Flag::Generic));
        let lacks_bank =
            |instr: &Instr| instr.get_dst_vreg().is_some_and(|vreg| func.get_constraint(vreg) == mir::Constraint::None);
        if self.needs.contains(Stage::SSA) && !func.is_ssa() {
            return make_error(
                func.line,
                "MIR in SSA form, from before register allocation",
                "a register is defined twice or through a subregister, or 'isSSA' is false",
            );
        }
        if self.needs.contains(Stage::SELECTED)
            && func.may_have_generic_instrs()
            && let Some(generic) = find_first_generic()
        {
            return make_error(
                generic.line(),
                "MIR from after instruction selection",
                &format!("{} is still generic", generic.opcode()),
            );
        }
        if self.needs.contains(Stage::GENERIC) && func.properties.contains(Properties::SELECTED) {
            return make_error(func.line, "generic MIR, from before instruction selection", "'selected' is true");
        }
        if self.needs.contains(Stage::BANKS)
            && let Some(instr) = func.iter_all_instrs().find(lacks_bank)
        {
            return make_error(instr.line(), "MIR from after regbankselect", "this register has no bank");
        }
        if self.needs.contains(Stage::ALLOCATED)
            && let Some(instr) =
                func.iter_all_instrs().find(|instr| instr.iter_regs().any(|(_, used)| used.reg.as_vreg().is_some()))
        {
            return make_error(instr.line(), "MIR from after register allocation", "there is still a virtual register");
        }
        Ok(())
    }
}
