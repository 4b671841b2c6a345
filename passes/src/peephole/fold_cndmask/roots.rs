//! Fast filters for the roots of the rules.

use mir::analysis::scc;
use mir::semantics::{Op, OpcodeSemantics};
use mir::target::{Flag, op};
use mir::{Function, Instr, InstrId, RegOperand};
use rustc_hash::FxHashSet;

use super::constant_select::MAX_DEPTH;

/// Returns the instructions that a rule may match. Almost any instruction can use a select of constants, but such
/// selects are rare, so the search starts from them.
pub(super) fn collect_roots(func: &Function) -> Vec<InstrId> {
    let (mut roots, mut visited, mut worklist) = (Vec::new(), FxHashSet::default(), Vec::new());
    for instr in func.iter_all_instrs() {
        match OpcodeSemantics::from_opcode(instr.opcode()).map(|semantics| semantics.op) {
            Some(Op::And) if instr.has_property(Flag::Salu) => roots.push(instr.id),
            None if instr.opcode() == op::V_READFIRSTLANE_B32 => roots.push(instr.id),
            None if instr.opcode() == op::COPY && scc::is_boolean_copy(instr) => worklist.push(instr),
            Some(op) if has_condition_operand(op) && count_selects(instr, 3).is_some() => {
                roots.extend(visited.insert(instr.id).then_some(instr.id));
                worklist.push(instr);
            }
            _ => continue,
        }
        while let Some(current) = worklist.pop() {
            for user in
                current.iter_defs().filter_map(|def| def.reg.as_vreg()).flat_map(|result| func.iter_users(result))
            {
                let is_copy = matches!(user.opcode(), op::COPY | op::REG_SEQUENCE);
                if (is_copy || OpcodeSemantics::from_opcode(user.opcode()).is_some()) && visited.insert(user.id) {
                    roots.push(user.id);
                    worklist.extend((is_copy || may_read_select(user)).then_some(user));
                }
            }
        }
    }
    roots
}

pub(super) fn reads_exec(instr: Instr) -> bool {
    instr.get_explicit_operands().iter().any(|operand| operand.as_phys_reg() == Some(instr.func.subtarget.get_exec()))
}

fn has_condition_operand(op: Op) -> bool {
    matches!(op, Op::Select | Op::AddCarry | Op::SubBorrow)
}

/// Returns true if the sources of `instr` depend only on selects and constants, which is necessary for
/// [`evaluate_both_cases`](super::constant_select::evaluate_both_cases) to succeed.
pub(super) fn may_read_select(instr: Instr) -> bool {
    count_selects(instr, 2 * MAX_DEPTH + 2).is_some_and(|select_count| select_count > usize::from(is_select(instr)))
}

fn is_select(instr: Instr) -> bool {
    OpcodeSemantics::from_opcode(instr.opcode()).is_some_and(|semantics| semantics.op == Op::Select)
}

/// Counts the selects that the explicit sources of `instr` depend on, or returns `None` if they depend on anything but
/// selects and constants.
fn count_selects(instr: Instr, depth: u32) -> Option<usize> {
    let (func, is_select) = (instr.func, is_select(instr));
    let mask = OpcodeSemantics::from_opcode(instr.opcode())
        .filter(|semantics| has_condition_operand(semantics.op))
        .and_then(|_| instr.get_named_operand_ref(mir::target::OpName::Src2));
    let is_data = |&(index, operand): &(usize, RegOperand)| {
        !operand.is_def() && !operand.has_flags(mir::RegFlags::IMPLICIT) && mask.is_none_or(|mask| mask.index != index)
    };
    let mut select_count = usize::from(is_select || mask.is_some());
    for (_, source) in instr.iter_regs().filter(is_data) {
        let def = func.get_vreg_def(source.reg.as_vreg()?)?;
        select_count += match def.opcode() {
            _ if depth == 0 => return None,
            op::COPY if scc::is_boolean_copy(def) => 1,
            // Only one input is used, so the others may be anything.
            op::REG_SEQUENCE if !source.sub.is_none() => 1,
            op::COPY | op::REG_SEQUENCE => count_selects(def, depth - 1)?,
            opcode => OpcodeSemantics::from_opcode(opcode).and_then(|_| count_selects(def, depth.checked_sub(2)?))?,
        };
    }
    Some(select_count)
}
