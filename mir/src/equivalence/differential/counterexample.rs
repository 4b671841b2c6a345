//! Inputs on which two functions differ.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use super::difference::Difference;
use crate::equivalence::interpreter::Program;
use crate::equivalence::interpreter::execute::effects::has_effect;
use crate::equivalence::interpreter::inputs::{Input, Inputs};
use crate::equivalence::interpreter::run::{RunOptions, SccCopySemantics};
use crate::target::Flag;
use crate::{Function, Instr};

/// Inputs on which two functions differ.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The inputs.
    pub inputs: Inputs,
    /// The registers that the original reads, with their values in the lane that differs.
    pub registers: Vec<(Input, u32)>,
    /// The first difference.
    pub difference: Difference,
    /// The semantics of SCC copies, if they differ from those inferred for either function.
    pub scc_copy: Option<SccCopySemantics>,
    /// Whether the difference is poison in the rewrite, which shows only in a run that models poison.
    pub is_poison: bool,
}

impl Counterexample {
    /// Returns an opaque operation that runs on these inputs and that only one of the two functions has, except an effect
    /// that `after` omits. The difference may then be an artifact, because the interpreter cannot relate that operation
    /// to its replacement.
    pub fn find_replaced_operation(&self, before: &Function, after: &Function) -> Option<String> {
        let options = RunOptions { scc_copy: self.scc_copy, stops_at_undefined: false, ..RunOptions::default() };
        let [old_operations, new_operations] = [before, after].map(|func| {
            let mut operations = BTreeMap::new();
            Program::new(func).execute_with_trace(&self.inputs, &options, &mut |step| {
                operations.extend(step.is_opaque.then(|| (format_operation(step.instr), has_effect(step.instr))));
            });
            operations
        });
        let is_in_function =
            |name: &str, func: &Function| func.iter_all_instrs().any(|instr| format_operation(instr) == name);
        let removed = old_operations.iter().filter(|&(name, has_effect)| !has_effect && !is_in_function(name, after));
        let added = new_operations.iter().filter(|(name, _)| !is_in_function(name, before));
        removed.chain(added).map(|(name, _)| name.clone()).next()
    }
}

/// Formats the intrinsic or opcode family of `instr`, and the generic types, on which it depends whether that is opaque.
fn format_operation(instr: Instr) -> String {
    let name = instr.get_intrinsic_name().unwrap_or(instr.get_family().name());
    let regs = instr.iter_regs().filter(|_| instr.has_property(Flag::Generic));
    let types = regs.filter_map(|(_, operand)| instr.func.get_type(operand.reg.as_vreg()?)).dedup().join(", ");
    if types.is_empty() { name.to_owned() } else { format!("{name} ({types})") }
}

/// Formats as four lines: the location of the difference, the value in each function, and the inputs.
impl fmt::Display for Counterexample {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Difference { lane, description, before, after, .. } = &self.difference;
        let relation = if self.is_poison { "has poison" } else { "differs" };
        writeln!(formatter, "  lane {lane} {relation} in {description}\n  before: {before}\n  after:  {after}")?;
        write!(formatter, "  inputs: exec={:#x}", self.inputs.exec.unwrap_or(u64::MAX))?;
        self.registers.iter().try_for_each(|(input, value)| write!(formatter, " {input}={value:#x}"))
    }
}
