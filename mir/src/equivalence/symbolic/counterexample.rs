//! Inputs that violate a failed obligation, from the solver. Only the interpreter can confirm them.

use super::execute::SharedState;
use super::graph::{NodeId, NodeKind, Variable};
use super::matching::{Cone, ConeLimits, Encoder, Obligation};
use super::solver::{Satisfiability, TermArena};
use crate::equivalence::interpreter::inputs::{Input, Inputs, MemorySpace};
use crate::semantics::get_low_bits_mask;

const CONE_LIMITS: ConeLimits = ConeLimits { private_depth: u32::MAX, shared_depth: u32::MAX, node_count: 2000 };
const MAX_CONFLICT_COUNT: u64 = 20_000;

/// Returns inputs for one active lane under which the values of `obligation` differ, as far as the solver can tell. If
/// `seeks_poison`, the actual value is instead poison where the expected one is not.
pub(super) fn find_violating_inputs(
    shared: &mut SharedState,
    obligation: Obligation,
    seeks_poison: bool,
) -> Option<Inputs> {
    let (graph, arena) = (&shared.graph, TermArena::default());
    (graph[obligation.actual].width == graph[obligation.expected].width && !shared.matcher.checker.is_past_deadline())
        .then_some(())?;
    let (cone, nodes) = Cone::for_single_lane(graph, obligation, CONE_LIMITS);
    let encoder = Encoder::new(&arena, &cone);
    let terms: Vec<_> = (0..nodes.len()).map(|index| encoder.get_value(index)).collect();
    let formula = if seeks_poison { encoder.build_new_poison() } else { encoder.build_difference(false) };
    let Satisfiability::Satisfiable(values) = shared.matcher.checker.solve_formula(formula, &terms, MAX_CONFLICT_COUNT)
    else {
        return None;
    };
    let find_value = |node: NodeId| nodes.binary_search(&node).ok().map(|index| values[index]);
    let mut inputs = Inputs { exec: Some(1), ..Inputs::default() };
    for (&node, &value) in nodes.iter().zip(&values) {
        match (graph[node].kind, graph.as_variable(node)) {
            (_, Some(&Variable::Input(input))) => inputs.set_input(input, vec![value as u32]),
            (NodeKind::EffectResult { index, .. }, _) => {
                let effect_number = shared.trace.count_preceding_effects(graph[node].operands[0]);
                inputs.set_input(Input::EffectResult(effect_number as u32, index), vec![value as u32]);
            }
            (NodeKind::Load(space), _) if let Some(address) = find_value(graph[node].operands[1]) => {
                set_loaded_value(&mut inputs, space, address as u64, value as u32, graph[node].width);
            }
            _ => {}
        }
    }
    Some(inputs)
}

/// Sets the memory from which a `bits`-bit load at `address` reads `value`.
fn set_loaded_value(inputs: &mut Inputs, space: MemorySpace, address: u64, value: u32, bits: u32) {
    // An access that is declared aligned reads a separate word at any address.
    if bits == 32 {
        inputs.set_input(Input::Memory(space, address), vec![value]);
    }
    let shift = 8 * (address % 4);
    let (mask, value) = ((get_low_bits_mask(bits) as u64) << shift, u64::from(value) << shift);
    for word in (0..2).filter(|word| (mask >> (32 * word)) as u32 != 0) {
        let input = Input::Memory(space, (address & !3).wrapping_add(4 * word));
        let old = inputs.explicit_values.iter().find(|entry| entry.0 == input).map_or(0, |entry| entry.1[0]);
        inputs.set_input(input, vec![old & !(mask >> (32 * word)) as u32 | (value >> (32 * word)) as u32]);
    }
}
