//! Known bits of values and nodes.

use mir::Instr;
use mir::analysis::{KnownBits, KnownBitsQuery};
use mir::semantics::{Op, Operation};

use super::matcher;
use super::scope::Scope;
use super::value::{Node, Value, ValueOrigin};

/// Returns the known bits of `value`, which has at most 64 bits.
pub(super) fn compute_known_bits(scope: &Scope, value: Value) -> KnownBits {
    let unknown = KnownBits::new_unknown(value.bits);
    match value.origin {
        ValueOrigin::Constant(constant) => KnownBits::from_constant(constant, value.bits),
        _ if value.bits == 1 => {
            let compare = matcher::match_def_with_predicate(scope, value, |op| op.is_compare() && !op.is_float());
            compare.map_or(unknown, |compare| compute_known_result_bits(scope, compare))
        }
        ValueOrigin::Reg(vreg, offset) => {
            let has_defined_lanes = |def: Instr| scope.get_exec_regions().has_defined_lanes(def, scope.root);
            KnownBitsQuery::new(scope.func, &has_defined_lanes).compute_known_bits(vreg, offset, value.bits)
        }
        _ => unknown,
    }
}

/// Returns the known bits of the result of `node`; none if it has modifiers or widens its first source.
pub(super) fn compute_known_result_bits(scope: &Scope, node: Node) -> KnownBits {
    let operation = Operation::new(node.op, node.bits);
    let is_wider = matches!(node.op, Op::Extend(_) | Op::Pack | Op::MadWide(_));
    if !node.has_no_modifiers || is_wider {
        return KnownBits::new_unknown(operation.result_bits);
    }
    KnownBits::compute_for_operation(&operation, node.args.map(|arg| compute_known_bits(scope, arg)))
}
