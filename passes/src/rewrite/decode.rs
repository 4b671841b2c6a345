//! Converts instructions to nodes, and folds nodes on constants.

use mir::Instr;
use mir::analysis::scc;
use mir::semantics::{Alu, ConditionKind, FoldResult, Op, Source, get_low_bits_mask};
use mir::target::{Flag, op};

use super::rejection::Rejection;
use super::scope::Scope;
use super::trace;
use super::value::{Node, Value, ValueOrigin};

fn read_source(scope: &Scope, instr: Instr, alu: &Alu, source: &Source, has_no_modifiers: bool) -> Value {
    let operand_ref = instr.get_operand_ref(source.index.unwrap_or(0));
    let unknown = Value::new(ValueOrigin::Fixed(operand_ref), 1);
    match source.condition {
        Some(ConditionKind::Scc) if !source.operand.is_undef() => {
            scc::find_reaching_def(instr).map_or(unknown, |def| Value::new(ValueOrigin::Scc(def.id), 1))
        }
        Some(ConditionKind::LaneMask) => trace::read_condition(scope, operand_ref, source.operand),
        Some(_) => unknown,
        None if has_no_modifiers => trace::read_operand(scope, operand_ref, source.operand, source.bits),
        None => {
            let register_bits = source.operand.as_reg().and_then(|operand| scope.func.get_bit_width(operand));
            trace::read_operand(
                scope,
                operand_ref,
                source.operand,
                register_bits.unwrap_or((source.bits * alu.element_count).max(32)),
            )
        }
    }
}

/// Returns `instr` as a node, or `None` if rules must not match it.
pub(super) fn decode_node(scope: &Scope, instr: Instr, alu: &Alu) -> Option<Node> {
    if instr.has_property(Flag::Generic) || instr.is_in_bundle() || alu.sources.len() != alu.get_op().get_arity() {
        return None;
    }
    if alu.get_op().is_float() && !scope.func.has_constant_float_mode() {
        return scope.reject_rewrite(Rejection::VariableFloatMode);
    }
    let (has_no_modifiers, mut args) = (alu.has_no_modifiers(), [Value::word(0); 3]);
    for (arg, source) in args.iter_mut().zip(&alu.sources) {
        *arg = read_source(scope, instr, alu, source, has_no_modifiers);
    }
    let is_vector = instr.has_property(Flag::Valu);
    Some(Node {
        id: instr.id,
        op: alu.get_op(),
        bits: alu.get_source_element_bits(),
        args,
        is_vector,
        has_no_modifiers,
        source_order: [0, 1, 2],
    })
}

/// Returns the root as an [`Op::Mov`] if it is a `COPY`, `REG_SEQUENCE` or `V_READFIRSTLANE_B32`.
pub(super) fn match_root_move(scope: &Scope) -> Option<Node> {
    let (root, bits) = (scope.root, scope.func.get_bit_width(scope.root.get_dst()?)?);
    let source = match root.opcode() {
        op::COPY | op::V_READFIRSTLANE_B32 => {
            trace::read_operand(scope, root.get_operand_ref(1), root.get_operand(1), bits)
        }
        op::REG_SEQUENCE => Value::new(trace::trace_origin(scope, root.get_dst_vreg()?, 0, bits), bits),
        _ => return None,
    };
    let (args, is_vector) = ([source, Value::word(0), Value::word(0)], !scope.func.is_sgpr(root.get_dst()?.reg));
    Some(Node { id: root.id, op: Op::Mov, bits, args, is_vector, has_no_modifiers: true, source_order: [0, 1, 2] })
}

/// Returns `instr` as an operation on conditions if it is scalar logic or a select on full lane masks.
pub(super) fn match_mask_logic(scope: &Scope, instr: Instr, alu: &Alu) -> Option<Node> {
    let is_logic = alu.get_op().is_bitwise() || alu.get_op() == Op::Select;
    (is_logic && instr.has_property(Flag::Salu) && alu.get_source_element_bits() == scope.subtarget().get_wave_size())
        .then_some(())?;
    let mut node = Node { bits: 1, ..decode_node(scope, instr, alu)? };
    for (arg, source) in node.args.iter_mut().zip(&alu.sources).filter(|(_, source)| source.condition.is_none()) {
        *arg = trace::read_condition(scope, instr.get_operand_ref(source.index?), source.operand);
    }
    Some(node)
}

/// Returns the result of `node` for the constant sources `args`, if it is known exactly.
pub(super) fn evaluate_node(scope: &Scope, node: Node, args: [u64; 3]) -> Option<FoldResult> {
    let mut values = [0; 3];
    node.source_order.into_iter().zip(args).for_each(|(source, arg)| values[usize::from(source)] = arg.into());
    Alu::from_instr(scope.func.get_instr(node.id))?.evaluate(scope.func, &values[..node.op.get_arity()])
}

/// Returns the constant in `value` when its defining node `def_node` has the constant sources `args`.
pub(super) fn evaluate_value(scope: &Scope, value: Value, def_node: Node, args: [u64; 3]) -> Option<u64> {
    let (fold_result, instr) = (evaluate_node(scope, def_node, args)?, scope.func.get_instr(def_node.id));
    let is_result = |vreg| !def_node.op.is_compare() && instr.get_dst_vreg() == Some(vreg);
    match value.origin {
        ValueOrigin::Reg(vreg, offset) if is_result(vreg) => {
            let width = if value.bits == 1 { scope.subtarget().get_wave_size() } else { value.bits };
            let [bits, known] = [fold_result.value, fold_result.known_mask]
                .map(|raw_bits| raw_bits >> offset & get_low_bits_mask(width));
            let is_uniform = value.bits > 1 || bits == 0 || bits == get_low_bits_mask(width);
            (known == get_low_bits_mask(width) && is_uniform).then_some((bits & get_low_bits_mask(value.bits)) as u64)
        }
        ValueOrigin::Reg(_, 0) if value.bits == 1 && def_node.is_vector => fold_result.flag.map(u64::from),
        ValueOrigin::Scc(_) if Alu::from_instr(instr)?.flag?.condition == ConditionKind::Scc => {
            fold_result.flag.map(u64::from)
        }
        _ => None,
    }
}
