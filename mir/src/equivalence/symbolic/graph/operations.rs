//! Nodes for ALU operations, in canonical form.

use itertools::Itertools;
use smallvec::SmallVec;

use super::arena::Graph;
use super::node::{NodeId, NodeKind};
use crate::semantics::{
    ExtensionKind, FlagRule, FloatOp, Op, Operation, Signedness, SourceField, get_low_bits_mask, is_result_exact,
};
use crate::{InstrFlags, Predicate};

/// The number of nested merges through which an operation is folded into constants.
const MAX_DISTRIBUTION_DEPTH: u32 = 8;
/// The number of nested operations through which a compare is traced to a 1-bit value.
const MAX_TABULATION_DEPTH: u32 = 6;

type Sources = SmallVec<NodeId, 3>;

impl Graph {
    /// Returns the result of `op` on `sources`, at the width of the first source.
    pub fn build_integer_op(&mut self, op: Op, sources: &[NodeId]) -> NodeId {
        self.build_operation(Operation::new(op, self[sources[0]].width), InstrFlags::empty(), sources)
    }

    pub fn build_operation(&mut self, operation: Operation, flags: InstrFlags, sources: &[NodeId]) -> NodeId {
        let flags = flags & operation.get_modeled_flags();
        self.build_operation_to_depth(normalize_operation(operation), flags, sources.into(), MAX_DISTRIBUTION_DEPTH)
    }

    fn build_operation_to_depth(
        &mut self,
        mut operation: Operation,
        flags: InstrFlags,
        mut sources: Sources,
        depth: u32,
    ) -> NodeId {
        if let Some(result) = self.fold_constants(&operation, flags, &sources) {
            return result;
        }
        if let Some(result) = flags.is_empty().then(|| self.simplify_operation(&operation, &sources)).flatten() {
            return result;
        }
        if let Some((index, [condition, if_true, if_false])) =
            self.find_merge_of_constant(&sources).filter(|_| depth > 0)
        {
            let [if_true, if_false] = [if_true, if_false].map(|arm| {
                sources[index] = arm;
                self.build_operation_to_depth(operation, flags, sources.clone(), depth - 1)
            });
            return self.build_merge(condition, if_true, if_false);
        }
        let mut is_inverted = false;
        if let Op::Compare(predicate) = &mut operation.op {
            is_inverted = canonicalize_compare(predicate, &mut sources);
        } else if is_commutative(operation.op) {
            sources[..2].sort_unstable();
        }
        let result = self.intern_node(NodeKind::Result(operation, flags), operation.result_bits, &sources);
        let mut bit = None;
        let result = match (operation.result_bits == 1)
            .then(|| self.tabulate_node(result, &mut bit, MAX_TABULATION_DEPTH))
            .flatten()
            .zip(bit)
        {
            Some((values, bit)) => {
                let [if_false, if_true] = values.map(|value| self.build_constant(value, 1));
                if if_false == if_true { if_true } else { self.build_logic_select(bit, if_true, if_false) }
            }
            None => result,
        };
        if is_inverted { self.build_not(result) } else { result }
    }

    /// If `node` is an integer function of one 1-bit value, stores that in `bit` and returns the results for 0 and 1.
    /// A flag that is copied to a register and tested is then the same atom as the original flag.
    fn tabulate_node(&self, node: NodeId, bit: &mut Option<NodeId>, depth: u32) -> Option<[u128; 2]> {
        let (kind, width) = (self[node].kind, self[node].width);
        if let NodeKind::Constant(value) = kind {
            return Some([value; 2]);
        } else if width == 1 && depth < MAX_TABULATION_DEPTH {
            return (*bit.get_or_insert(node) == node).then_some([0, 1]);
        }
        let mut operands = [[0; 2]; 3];
        for (values, &operand) in operands.iter_mut().zip(&self[node].operands) {
            *values = self.tabulate_node(operand, bit, depth.checked_sub(1)?)?;
        }
        let evaluate_case = |case: usize| {
            let [a, b, c] = operands.map(|values| values[case]);
            match kind {
                NodeKind::Extract(offset) => Some(a >> offset & get_low_bits_mask(width)),
                NodeKind::Concat => Some(a << self[self[node].operands[1]].width | b),
                NodeKind::Merge => Some(if a == 0 { c } else { b }),
                NodeKind::Result(operation, flags) if !operation.op.is_float() => {
                    fold_operation(&operation, flags, [a, b, c])
                }
                _ => None,
            }
        };
        Some([evaluate_case(0)?, evaluate_case(1)?])
    }

    fn collect_constants(&self, sources: &[NodeId]) -> Option<[u128; 3]> {
        let mut values = (sources.len() <= 3).then_some([0; 3])?;
        for (value, &source) in values.iter_mut().zip(sources) {
            *value = self.as_constant(source)?;
        }
        Some(values)
    }

    fn fold_constants(&mut self, operation: &Operation, flags: InstrFlags, sources: &[NodeId]) -> Option<NodeId> {
        fold_operation(operation, flags, self.collect_constants(sources)?)
            .map(|result| self.build_constant(result, operation.result_bits))
    }

    /// If all `sources` are constants except for a uniform merge with a constant arm, returns its index and operands.
    /// A branch on the result is then recognized as a test of the path that the wave took.
    fn find_merge_of_constant(&self, sources: &[NodeId]) -> Option<(usize, [NodeId; 3])> {
        let index = sources.iter().positions(|&source| self.as_constant(source).is_none()).exactly_one().ok()?;
        let merge = self.match_node(sources[index], NodeKind::Merge).filter(|merge| self.is_uniform(merge[0]))?;
        let mut level = vec![merge[1], merge[2]];
        for _ in 0..MAX_DISTRIBUTION_DEPTH {
            if level.iter().any(|&arm| self.as_constant(arm).is_some()) {
                return Some((index, merge));
            }
            level = level
                .iter()
                .filter_map(|&arm| self.match_node(arm, NodeKind::Merge))
                .flat_map(|[_, a, b]| [a, b])
                .collect();
        }
        None
    }

    /// Returns the result if it is not an ALU node: a rearrangement of bits, or logic on lane masks.
    fn simplify_operation(&mut self, operation: &Operation, sources: &[NodeId]) -> Option<NodeId> {
        let Operation { op, bits, result_bits, .. } = *operation;
        let is_logic = op.is_bitwise() && sources.len() <= 2;
        Some(match op {
            Op::Mov | Op::Truncate | Op::Extend(Signedness::Unsigned) => self.build_resize(sources[0], result_bits),
            Op::AnyExtend => {
                let undefined = self.build_undefined(result_bits);
                self.build_insert(undefined, 0, sources[0])
            }
            Op::Pack if result_bits == 2 * bits => self.build_concat(sources[1], sources[0]),
            Op::Always(value) => self.build_constant(value.into(), 1),
            Op::Add | Op::Sub if self.as_constant(sources[1]) == Some(0) => sources[0],
            Op::Float(FloatOp::MinOrMax(_))
                if sources[0] == sources[1]
                    && self.get_properties(sources[0]).is_canonical_float
                    && operation.preserves_values() =>
            {
                sources[0]
            }
            Op::Select if sources[0] == sources[1] => sources[0],
            Op::Select if self.is_condition(sources[2]) => self.build_merge(sources[2], sources[0], sources[1]),
            Op::Select if bits == 1 => self.build_logic_select(sources[2], sources[0], sources[1]),
            Op::Select if self[sources[2]].kind == NodeKind::Not => {
                self.build_integer_op(op, &[sources[1], sources[0], self[sources[2]].operands[0]])
            }
            Op::Compare(predicate @ (Predicate::Eq | Predicate::Ne))
                if self.as_constant(sources[1]) == Some(0) && self.is_lane_mask(sources[0]) =>
            {
                let any = self.build_nonzero(sources[0]);
                if predicate == Predicate::Eq { self.build_not(any) } else { any }
            }
            _ if is_logic && bits == 1 => self.build_logic(op, sources),
            _ if is_logic
                && sources.iter().any(|&source| self.is_lane_mask(source))
                && sources.iter().all(|&source| self.is_uniform(source)) =>
            {
                let lane_bits: Sources = sources.iter().map(|&source| self.build_lane_bit(source)).collect();
                let result = self.build_logic(op, &lane_bits);
                self.build_ballot(result)
            }
            _ => return None,
        })
    }

    /// Returns the 1-bit value `value != 0`.
    pub fn build_nonzero(&mut self, value: NodeId) -> NodeId {
        match self.match_node(value, NodeKind::Concat) {
            _ if self[value].width == 1 => value,
            _ if self.is_lane_mask(value) => {
                let bit = self.build_lane_bit(value);
                self.build_any(bit)
            }
            Some([high, low]) if self.as_constant(high) == Some(0) => self.build_nonzero(low),
            _ => {
                let zero = self.build_constant(0, self[value].width);
                self.build_integer_op(Op::Compare(Predicate::Ne), &[value, zero])
            }
        }
    }

    /// Returns the flag of `operation` under a `rule` that does not depend on the result.
    pub fn build_flag(&mut self, operation: Operation, rule: FlagRule, sources: &[NodeId]) -> NodeId {
        let (operation, mut sources) = (normalize_operation(operation), Sources::from(sources));
        if let Some(values) = self.collect_constants(&sources).filter(|_| !operation.op.is_float()) {
            return self.build_constant(operation.compute_flag(rule, values, 0).into(), 1);
        }
        if operation.op.is_commutative() && rule != FlagRule::FirstSourceSelected {
            sources[..2].sort_unstable();
        }
        self.intern_node(NodeKind::Flag(operation, rule), 1, &sources)
    }

    /// Returns the `bits`-bit element that `field` makes of `selected`, the bits that it selects.
    pub fn build_element(&mut self, field: SourceField, mut selected: NodeId, bits: u32) -> NodeId {
        let mut field = SourceField { offset: 0, ..field };
        if let Some(value) = self.as_constant(selected) {
            return self.build_constant(field.apply_modifiers(value, bits), bits);
        }
        if field.extension == ExtensionKind::FloatExtend {
            let convert = Operation { result_bits: bits, ..Operation::new(Op::Float(FloatOp::Convert), 16) };
            selected = self.build_operation(convert, InstrFlags::empty(), &[selected]);
            (field.extension, field.width) = (ExtensionKind::Zero, bits);
        }
        match field == SourceField::from_width(field.width) {
            true => self.build_resize(selected, bits),
            false => self.intern_node(NodeKind::Element(field), bits, &[selected]),
        }
    }

    /// Returns the node that has the kind and width of `original`, and `operands`.
    pub fn rebuild_node(&mut self, original: NodeId, operands: &[NodeId]) -> NodeId {
        let width = self[original].width;
        match self[original].kind {
            _ if self[original].operands[..] == *operands => original,
            NodeKind::Extract(offset) => self.build_extract(operands[0], offset, width),
            NodeKind::Concat => self.build_concat(operands[0], operands[1]),
            NodeKind::Not => self.build_not(operands[0]),
            NodeKind::And => self.build_and(operands[0], operands[1]),
            NodeKind::Xor => self.build_xor(operands[0], operands[1]),
            NodeKind::Merge => self.build_merge(operands[0], operands[1], operands[2]),
            NodeKind::Element(field) => self.build_element(field, operands[0], width),
            NodeKind::Result(operation, flags) => self.build_operation(operation, flags, operands),
            NodeKind::Flag(operation, rule) => self.build_flag(operation, rule, operands),
            NodeKind::Ballot => self.build_ballot(operands[0]),
            NodeKind::Any => self.build_any(operands[0]),
            kind => self.intern_node(kind, width, operands),
        }
    }
}

/// Returns the result for constant `sources`, if the hardware is known to compute it and it is not poison.
fn fold_operation(operation: &Operation, flags: InstrFlags, sources: [u128; 3]) -> Option<u128> {
    let result = operation.compute_result(sources);
    (is_result_exact(operation, sources, result) && !operation.is_poison(flags, sources)).then_some(result)
}

/// Returns true if the result of `op` is the same in every bit when its first two sources are swapped.
pub(crate) fn is_commutative(op: Op) -> bool {
    op.is_commutative() || matches!(op, Op::Float(FloatOp::MulLegacy | FloatOp::FmaLegacy | FloatOp::MadLegacy))
}

/// Clears the fields that the result of `operation` does not depend on.
fn normalize_operation(operation: Operation) -> Operation {
    use Op::*;
    let may_be_undefined = matches!(operation.op, Shl | Lshr | Ashr | ShlSat(_) | Bfe(_) | Float(FloatOp::ToInt(..)));
    let is_generic = operation.is_generic
        && (may_be_undefined || matches!(operation.op, Div(_) | Rem(_) | LeadingZeros(_) | TrailingZeros(_)));
    let mut mode = if operation.op.is_float() { operation.mode } else { Default::default() };
    // Only the denormal controls of its own formats matter.
    if operation.bits != 32 && operation.result_bits != 32 {
        (mode.f32_input_denormals, mode.f32_output_denormals) = (true, true);
    } else if operation.bits == 32
        && matches!(operation.result_bits, 1 | 32)
        && operation.op != Op::Float(FloatOp::PackTowardsZero)
    {
        (mode.f64_f16_input_denormals, mode.f64_f16_output_denormals) = (true, true);
    }
    Operation { mode, is_generic, ..operation }
}

/// Rewrites a compare to `==` or `<`, or to an ordered float compare. Returns true if that inverts the result.
fn canonicalize_compare(predicate: &mut Predicate, sources: &mut [NodeId]) -> bool {
    use Predicate::*;
    let is_unsorted = sources[0] > sources[1];
    let (canonical, is_swapped, is_inverted) = match *predicate {
        Eq | Ne => (Eq, is_unsorted, *predicate == Ne),
        Ult | Uge => (Ult, false, *predicate == Uge),
        Ugt | Ule => (Ult, true, *predicate == Ule),
        Slt | Sge => (Slt, false, *predicate == Sge),
        Sgt | Sle => (Slt, true, *predicate == Sle),
        Float(mask) => {
            let ordered = if mask & 8 == 0 { mask } else { !mask & 7 };
            let mirrored = ordered & 1 | ordered >> 1 & 2 | ordered << 1 & 4;
            (Float(if is_unsorted { mirrored } else { ordered }), is_unsorted, mask & 8 != 0)
        }
    };
    *predicate = canonical;
    if is_swapped {
        sources.swap(0, 1);
    }
    is_inverted
}
