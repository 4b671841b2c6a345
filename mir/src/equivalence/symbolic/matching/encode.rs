//! Translation of a [`Cone`] to solver terms, by evaluating the shared semantics on them.

use smallvec::SmallVec;

use super::cone::{Cone, ConeNode};
use crate::InstrFlags;
use crate::Predicate;
use crate::equivalence::symbolic::graph::{NodeKind, is_commutative};
use crate::equivalence::symbolic::solver::{Term, TermArena};
use crate::semantics::{
    BitVector, ConcreteBitVector, FlagRule, FloatOp, Op, Operation, POISON_GENERATING_FLAGS, PartialValue,
    RoundingMode, SourceField, encode_float, is_result_exact, sign_extend,
};

/// The number of earlier applications of a function with which a new one is made consistent.
const MAX_RELATED_APPLICATIONS: usize = 12;

/// The terms of a node.
#[derive(Clone, Copy)]
struct Encoding<'t> {
    /// The bits that the hardware computes.
    value: Term<'t>,
    /// The same, if each poison result is replaced with an arbitrary value.
    poisoned_value: Term<'t>,
    /// The mask of the bits that the interpreter treats as undefined.
    undefined: Term<'t>,
    /// Whether the entire value is poison under LLVM's rule, by which only a select blocks poison.
    is_poison: Term<'t>,
}

/// An application of a function that the solver knows only to be consistent.
struct Application<'t> {
    function: (NodeKind, u32),
    arguments: SmallVec<Term<'t>, 3>,
    result: Term<'t>,
    /// Two shared applications are not related, because both functions have the same ones.
    is_shared: bool,
}

pub(crate) struct Encoder<'t> {
    arena: &'t TermArena,
    /// Indexed like the nodes of the cone.
    encodings: Vec<Encoding<'t>>,
    applications: Vec<Application<'t>>,
    /// The condition that all `applications` are consistent, and that the context is true.
    premise: Term<'t>,
    /// Whether both values depend on the node that is being encoded.
    is_in_shared_node: bool,
    /// The condition that `nsz` leaves the sign of a zero open: in a node that only the rewrite has, and in a node of the
    /// original.
    has_open_sign: [Term<'t>; 2],
    actual: Encoding<'t>,
    expected: Encoding<'t>,
}

impl<'t> Encoder<'t> {
    pub fn new(arena: &'t TermArena, cone: &Cone) -> Encoder<'t> {
        let premise = arena.make_constant(1, 1);
        let placeholder = Encoding::from_defined(premise);
        let (encodings, applications) = (Vec::new(), Vec::new());
        let mut encoder = Encoder {
            arena,
            encodings,
            applications,
            premise,
            is_in_shared_node: false,
            has_open_sign: [!premise; 2],
            actual: placeholder,
            expected: placeholder,
        };
        for node in &cone.nodes {
            encoder.is_in_shared_node = node.is_used_by[0] == node.is_used_by[1];
            let encoding = match &node.definition {
                Some((kind, operands)) => {
                    let operands: SmallVec<_, 3> =
                        operands.iter().map(|&operand| encoder.encode_use(cone, operand)).collect();
                    encoder.encode_node(*kind, node, &operands)
                }
                None if node.is_ambiguous => Encoding {
                    undefined: arena.create_variable(node.width),
                    ..Encoding::from_defined(arena.create_variable(node.width))
                },
                None => Encoding::from_defined(arena.create_variable(node.width)),
            };
            encoder.encodings.push(encoding);
        }
        let [context, actual, mut expected] = cone.roots.map(|root| encoder.encode_use(cone, root));
        // The users of a zero under `nsz` have defined results, so only the root has an undefined sign.
        if let Some((kind, _)) = cone.nodes[cone.roots[2] as usize].definition {
            let sign = expected.value.with_value(1 << (expected.value.get_bit_width() - 1));
            expected.undefined = find_open_sign(kind, expected.value, InstrFlags::all())
                .select(expected.undefined | sign, expected.undefined);
        }
        Encoder { premise: encoder.premise & context.value, actual, expected, ..encoder }
    }

    /// Returns the value of the node with `index` in the cone.
    pub fn get_value(&self, index: usize) -> Term<'t> {
        self.encodings[index].value
    }

    /// Returns the condition that the values differ in a defined bit, or in any bit if `is_exact`.
    pub fn build_difference(&self, is_exact: bool) -> Term<'t> {
        let difference = self.actual.value ^ self.expected.value;
        self.premise & !(if is_exact { difference } else { difference & !self.expected.undefined }).is_zero()
    }

    /// Returns the condition that poison in the actual value affects a bit that the expected value defines, or that
    /// only the rewrite leaves the sign of a zero open.
    pub fn build_new_poison(&self) -> Term<'t> {
        let affected_bits = (self.actual.poisoned_value ^ self.actual.value) & !self.expected.undefined;
        let has_new_open_sign = self.has_open_sign[0] & !self.has_open_sign[1];
        self.premise & !self.expected.is_poison & (!affected_bits.is_zero() | has_new_open_sign)
    }

    fn encode_use(&self, cone: &Cone, index: u32) -> Encoding<'t> {
        let (encoding, node) = (self.encodings[index as usize], &cone.nodes[index as usize]);
        if !node.is_ambiguous && !matches!(node.definition, Some((NodeKind::Undefined, _))) {
            return encoding;
        }
        let noise = encoding.undefined & self.arena.create_variable(node.width);
        Encoding { value: encoding.value ^ noise, poisoned_value: encoding.poisoned_value ^ noise, ..encoding }
    }

    fn encode_node(&mut self, kind: NodeKind, node: &ConeNode, operands: &[Encoding<'t>]) -> Encoding<'t> {
        let width = node.width;
        let get_terms =
            |get_term: fn(&Encoding<'t>) -> Term<'t>| operands.iter().map(get_term).collect::<SmallVec<_, 3>>();
        let (values, poisoned_values) =
            (get_terms(|operand| operand.value), get_terms(|operand| operand.poisoned_value));
        let value = self.compute_value(kind, width, &values);
        if matches!(kind, NodeKind::Decision | NodeKind::Constant(_)) {
            return Encoding::from_defined(value);
        }
        let poisoned_value =
            if poisoned_values == values { value } else { self.compute_value(kind, width, &poisoned_values) };
        let is_operand_poison = match (kind, operands) {
            (NodeKind::Merge, [condition, if_true, if_false])
            | (NodeKind::Result(Operation { op: Op::Select, .. }, _), [if_true, if_false, condition]) => {
                condition.is_poison | condition.value.select(if_true.is_poison, if_false.is_poison)
            }
            (NodeKind::Function { .. }, _) => value.make_condition(false),
            _ => operands.iter().fold(value.make_condition(false), |any, operand| any | operand.is_poison),
        };
        let is_violated = find_violation(kind, &values, value, InstrFlags::all());
        let creates_poison = find_violation(kind, &values, value, node.rewrite_flags);
        let (side, flags) = if node.is_used_by[1] { (1, InstrFlags::all()) } else { (0, node.rewrite_flags) };
        if node.is_used_by[side] {
            self.has_open_sign[side] = self.has_open_sign[side] | find_open_sign(kind, value, flags);
        }
        Encoding {
            value,
            poisoned_value: creates_poison.select(self.arena.create_variable(width), poisoned_value),
            undefined: is_violated.select(value.with_value(u128::MAX), propagate_undefined_bits(kind, value, operands)),
            is_poison: is_operand_poison | is_violated,
        }
    }

    fn compute_value(&mut self, kind: NodeKind, width: u32, operands: &[Term<'t>]) -> Term<'t> {
        match kind {
            NodeKind::Constant(value) => self.arena.make_constant(value, width),
            NodeKind::Undefined => self.arena.make_constant(0, width),
            NodeKind::Extract(offset) => operands[0].extract(offset, width),
            NodeKind::Concat => operands[0].concat(operands[1]),
            NodeKind::Not => !operands[0],
            NodeKind::And => operands[0] & operands[1],
            NodeKind::Xor => operands[0] ^ operands[1],
            NodeKind::Decision | NodeKind::Merge => operands[0].select(operands[1], operands[2]),
            NodeKind::Element(field) => build_element(field, operands[0], width),
            NodeKind::Assume => operands[0],
            NodeKind::Result(operation, _) if operation.op.is_float() => operation
                .compute_float_result(pad_sources(operands), &mut |operation, arguments| {
                    self.apply_float_arithmetic(operation, arguments, operands.get(3).copied())
                }),
            NodeKind::Result(operation, _) => {
                let result = operation.compute_integer_result(pad_sources(operands));
                // The solver cannot tell that two multipliers with equal inputs are equal.
                if matches!(
                    operation.op,
                    Op::Mul
                        | Op::Mad
                        | Op::MulHigh(_)
                        | Op::Mul24(_)
                        | Op::MulHigh24(_)
                        | Op::Mad24(_)
                        | Op::MadWide(_)
                ) {
                    self.relate_application(NodeKind::Result(operation, InstrFlags::empty()), operands, result);
                }
                result
            }
            NodeKind::Flag(operation, rule) if rule != FlagRule::Scaled => {
                operation.compute_integer_flag(rule, pad_sources(operands), operands[0].make_condition(false))
            }
            _ => self.apply_function(kind, width, operands),
        }
    }

    fn apply_float_arithmetic(
        &mut self,
        operation: Operation,
        arguments: [Term<'t>; 3],
        rounding: Option<Term<'t>>,
    ) -> Term<'t> {
        let fold_exactly = |values: &[ConcreteBitVector]| {
            let sources = [0, 1, 2].map(|index| values[index].value());
            let result = operation.compute_result(sources);
            let directions = [RoundingMode::Floor, RoundingMode::Ceil].into_iter().filter(|_| rounding.is_some());
            let mut directed_results = directions.map(|direction| operation.compute_rounded_result(sources, direction));
            (is_result_exact(&operation, sources, result) && directed_results.all(|other| other == result))
                .then_some(result)
        };
        if let Some(result) = Term::fold_constants(&arguments, operation.result_bits, fold_exactly) {
            return result;
        }
        let [a, b, _] = arguments;
        let factor = match operation.op {
            Op::Float(FloatOp::Add) if a == b => Some(encode_float(2.0, operation.bits)),
            Op::Float(FloatOp::Ldexp) => {
                b.as_constant().and_then(|exponent| encode_power_of_two(exponent, operation.bits))
            }
            _ => None,
        };
        let (op, arguments) = match factor {
            Some(factor) => (Op::Float(FloatOp::Mul), [a, a.with_value(factor.into()), a.with_value(0)]),
            None => (operation.op, arguments),
        };
        let function = NodeKind::Result(Operation { op, ..operation }, InstrFlags::empty());
        self.apply_function(function, operation.result_bits, &[&arguments[..], rounding.as_slice()].concat())
    }

    fn apply_function(&mut self, function: NodeKind, width: u32, arguments: &[Term<'t>]) -> Term<'t> {
        let is_same =
            |other: &&Application<'t>| other.function == (function, width) && other.arguments[..] == *arguments;
        let earlier = self.applications.iter().rev().take(64).find(is_same).map(|application| application.result);
        earlier.unwrap_or_else(|| {
            let result = self.arena.create_function_result(width, arguments);
            self.relate_application(function, arguments, result);
            result
        })
    }

    /// Adds to the premise that `result` equals the earlier results of `function` for equal arguments.
    fn relate_application(&mut self, function: NodeKind, arguments: &[Term<'t>], result: Term<'t>) {
        let may_swap = matches!(function, NodeKind::Result(operation, _) if is_commutative(operation.op));
        let (function, mut orders) =
            ((function, result.get_bit_width()), vec![SmallVec::<_, 3>::from(arguments); 1 + usize::from(may_swap)]);
        orders[1..].iter_mut().for_each(|swapped| swapped.swap(0, 1));
        let has_same_signature =
            |other: &&Application| other.function == function && other.arguments.len() == arguments.len();
        let related = self
            .applications
            .iter()
            .rev()
            .filter(has_same_signature)
            .filter(|other| !(other.is_shared && self.is_in_shared_node))
            .take(MAX_RELATED_APPLICATIONS);
        for (other, order) in itertools::iproduct!(related.collect::<Vec<_>>(), &orders) {
            let are_equal = other.arguments.iter().zip(order).fold(result.make_condition(true), |all, (&a, &b)| {
                all & if a.get_bit_width() == b.get_bit_width() { a.is_equal(b) } else { a.make_condition(false) }
            });
            self.premise = self.premise & (!are_equal | other.result.is_equal(result));
        }
        self.applications.push(Application {
            function,
            arguments: arguments.into(),
            result,
            is_shared: self.is_in_shared_node,
        });
    }
}

impl<'t> Encoding<'t> {
    fn from_defined(value: Term<'t>) -> Encoding<'t> {
        Encoding {
            value,
            poisoned_value: value,
            undefined: value.with_value(0),
            is_poison: value.make_condition(false),
        }
    }
}

/// Returns the encoding of 2 to the power of the signed `exponent`, if it is a normal `bits`-bit float.
fn encode_power_of_two(exponent: u128, bits: u32) -> Option<u64> {
    let (exponent, max_exponent) = (sign_extend(exponent, bits.min(32)), get_max_exponent(bits));
    (1 - max_exponent..=max_exponent).contains(&exponent).then(|| encode_float(2f64.powi(exponent as i32), bits))
}

fn get_max_exponent(bits: u32) -> i128 {
    match bits {
        16 => 15,
        32 => 127,
        _ => 1023,
    }
}

fn pad_sources<'t>(operands: &[Term<'t>]) -> [Term<'t>; 3] {
    [0, 1, 2].map(|index| operands.get(index).copied().unwrap_or_else(|| operands[0].with_value(0)))
}

fn build_element(field: SourceField, selected: Term, width: u32) -> Term {
    field.build_element(selected, width, |_| unreachable!("the graph has a separate node for the conversion"))
}

/// Returns the condition that a node's `result` is poison because of its own `operands`, under the flags in `mask`.
fn find_violation<'t>(kind: NodeKind, operands: &[Term<'t>], result: Term<'t>, mask: InstrFlags) -> Term<'t> {
    match kind {
        NodeKind::Assume => operands[1],
        NodeKind::Result(operation, flags) => {
            let sources = pad_sources(operands);
            operation.is_integer_result_undefined(sources)
                | operation.violates_poison_flags(flags & mask & POISON_GENERATING_FLAGS, sources, result)
        }
        _ => result.make_condition(false),
    }
}

/// Returns the condition that a node's `result` is a zero that may have either sign, under the flags in `mask`.
fn find_open_sign<'t>(kind: NodeKind, result: Term<'t>, mask: InstrFlags) -> Term<'t> {
    match kind {
        NodeKind::Result(operation, flags) if operation.op.is_float() => {
            operation.violates_poison_flags(flags & mask & InstrFlags::NO_SIGNED_ZEROS, [result; 3], result)
        }
        _ => result.make_condition(false),
    }
}

/// Returns the bits of a node's `value` that are undefined because of its `operands`.
fn propagate_undefined_bits<'t>(kind: NodeKind, value: Term<'t>, operands: &[Encoding<'t>]) -> Term<'t> {
    let (zero, width) = (value.with_value(0), value.get_bit_width());
    let get_mask = |index: usize| operands[index].undefined;
    let all_ones_if_any =
        || operands.iter().fold(zero, |mask, operand| operand.undefined.is_zero().select(mask, !zero));
    let select_mask = |condition: usize, first_arm: usize| {
        get_mask(condition)
            .select(!zero, operands[condition].value.select(get_mask(first_arm), get_mask(first_arm + 1)))
    };
    match kind {
        NodeKind::Undefined => !zero,
        _ if operands.iter().all(|operand| operand.undefined.as_constant() == Some(0)) => zero,
        NodeKind::Extract(offset) => get_mask(0).extract(offset, width),
        NodeKind::Concat => get_mask(0).concat(get_mask(1)),
        NodeKind::Element(field) => build_element(SourceField { neg: false, ..field }, get_mask(0), width),
        NodeKind::Assume => get_mask(0),
        NodeKind::Merge => select_mask(0, 1),
        NodeKind::Result(Operation { op: Op::Select, .. }, _) => select_mask(2, 0),
        NodeKind::And => propagate_through_operation(Operation::new(Op::And, 1), operands),
        // A defined difference determines the result, as for the SCC of a result with a defined 1.
        NodeKind::Result(Operation { op: Op::Compare(Predicate::Eq), .. }, _) => {
            all_ones_if_any() & ((operands[0].value ^ operands[1].value) & !(get_mask(0) | get_mask(1))).is_zero()
        }
        NodeKind::Result(operation, _) => propagate_through_operation(operation, operands),
        NodeKind::Not | NodeKind::Xor | NodeKind::Flag(..) => all_ones_if_any(),
        // An uninterpreted function may ignore an operand, and a bit of the original must not be undefined by mistake.
        _ => zero,
    }
}

fn propagate_through_operation<'t>(operation: Operation, operands: &[Encoding<'t>]) -> Term<'t> {
    let absent = Encoding::from_defined(operands[0].value.with_value(0));
    let operands = [0, 1, 2].map(|index| operands.get(index).copied().unwrap_or(absent));
    let sources = operands.map(|Encoding { value, undefined, .. }| PartialValue {
        bounds: [value & !undefined, value | undefined],
        undefined: Some(undefined).filter(|mask| mask.as_constant() != Some(0)),
    });
    let bound = operation.bound_undefined_bits(sources);
    let Some(control_masks) = operation.get_control_bit_masks() else { return bound };
    let is_control_defined =
        operands.iter().zip(control_masks).fold(bound.make_condition(true), |all, (operand, mask)| {
            all & (operand.undefined & operand.undefined.with_value(mask)).is_zero()
        });
    is_control_defined
        .select(operation.probe_undefined_bits(sources, |values| operation.compute_integer_result(values)), bound)
}
