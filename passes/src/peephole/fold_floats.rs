//! `si-fold-floats`: bit-exact floating-point rewrites.

use mir::semantics::{Alu, FloatOp, MinMaxKind, Op, modifier};
use mir::target::{Flag, Generation, OpName, feature, op};
use mir::{FloatMode, Instr, Predicate, VReg};

use crate::Pass;
use crate::peephole::rejection::RuleRejection;
use crate::rewrite::{self, Node, Rule, Site, Value};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-fold-floats",
    "Remove redundant canonicalizations, and fold sign changes and powers of two",
    |func, context| rewrite::run(func, context, RULES),
);

const MAX: Op = Op::Float(FloatOp::MinOrMax(MinMaxKind::Max));
const SIGN_MASK: u64 = 1 << 31;

pub(crate) const RULES: &[Rule] = &[
    Rule::matching("needless-canonicalize", |op| op == MAX, fold_canonicalize).only_if(has_equal_sources).as_written(),
    Rule::on_opcodes("power-of-two", &[op::V_MUL_F64_e64], fold_mul_to_ldexp).fed_by(|op| op == Op::Mov),
    Rule::on_opcodes("sign-of-arm", &[op::V_CNDMASK_B32_e64], fold_select_sign_modifiers)
        .fed_by(|op| matches!(op, Op::Xor | Op::And | Op::Or))
        .as_written(),
];

fn has_equal_sources(instr: Instr) -> bool {
    instr
        .get_named_operand(OpName::Src0)
        .zip(instr.get_named_operand(OpName::Src1))
        .is_some_and(|(a, b)| a.is_same_as(b))
}

/// `max(x, x)` quiets a signaling NaN and may flush a denormal. Removes it if denormals are preserved and either `x` is
/// never a signaling NaN or no user can distinguish one.
fn fold_canonicalize(site: &Site, root: Node) -> Option<Value> {
    let x = root.args[0];
    let preserves_denormals = |mode: FloatMode| match root.bits {
        32 => mode.f32_input_denormals && mode.f32_output_denormals,
        64 => mode.f64_f16_input_denormals && mode.f64_f16_output_denormals,
        _ => false,
    };
    (root.has_no_modifiers && root.is_vector).then_some(())?;
    site.require(site.func.get_possible_float_modes()?.all(preserves_denormals), RuleRejection::MayFlushDenormal)?;
    let is_quiet = |(vreg, offset)| offset == 0 && is_known_never_snan(site, vreg, root.bits, MAX_DEPTH);
    let is_unobservable = |result| site.func.iter_users(result).all(|user| is_snan_insensitive(user, root.bits));
    if !x.get_vreg_and_offset().is_some_and(is_quiet) {
        site.require(site.root.get_dst_vreg().is_some_and(is_unobservable), RuleRejection::ObservableSignalingNan)?;
        site.mark_result_changed();
    }
    Some(x)
}

/// The maximum depth of PHIs, selects and copies that is traced.
const MAX_DEPTH: u32 = 4;

/// The maximum number of incoming values of a traced PHI.
const MAX_INCOMING: usize = 4;

/// Returns true if `vreg` contains the result of `bits`-bit arithmetic that quiets NaNs, or a constant that is not a
/// NaN.
fn is_known_never_snan(site: &Site, vreg: VReg, bits: u32, depth: u32) -> bool {
    let func = site.func;
    let Some(def) = func.get_vreg_def(vreg).filter(|def| depth > 0 && def.get_dst_vreg() == Some(vreg)) else {
        return false;
    };
    let is_never_snan =
        |operand: mir::Operand| match (operand.as_imm(), operand.as_reg().and_then(|input| input.as_full_vreg())) {
            (Some(constant), _) => !mir::semantics::decode_float(constant as u64, bits).is_nan(),
            (_, source) => source.is_some_and(|source| is_known_never_snan(site, source, bits, depth - 1)),
        };
    match (def.opcode(), Alu::from_instr(def)) {
        _ if func.get_bit_width(vreg) != Some(bits) => false,
        (op::PHI, _) => {
            def.iter_incoming().nth(MAX_INCOMING).is_none()
                && def.iter_incoming().all(|input| is_never_snan(input.1.into()))
        }
        (op::COPY, _) => is_never_snan(def.get_operand(1)),
        (_, Some(alu))
            if alu.element_count == 1 && alu.operation.result_bits == bits && !def.has_property(Flag::Sdwa) =>
        {
            match alu.get_op() {
                // A modifier could set the sign of a NaN, which a maximum need not preserve.
                Op::Mov | Op::Select if alu.has_no_modifiers() => alu
                    .sources
                    .iter()
                    .filter(|input| input.condition.is_none())
                    .all(|input| is_never_snan(input.operand)),
                Op::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Fma | FloatOp::FromInt(_)) => {
                    quiets_nans(def)
                }
                Op::Float(FloatOp::MinOrMax(MinMaxKind::Min | MinMaxKind::Max)) => quiets_nans(def),
                _ => false,
            }
        }
        _ => false,
    }
}

/// Returns true if the hardware quiets the NaNs that `instr` propagates.
fn quiets_nans(instr: Instr) -> bool {
    instr.func.info.mode.ieee || !instr.func.subtarget.has_ieee_mode()
}

/// Returns true if `user` has the same result for a signaling NaN of `bits` bits as for a quiet NaN.
fn is_snan_insensitive(user: Instr, bits: u32) -> bool {
    // From gfx12 on, a minimum or maximum ignores both kinds of NaN.
    let ignores_nans = user.func.subtarget.has_feature(feature::IEEE_MINIMUM_MAXIMUM_INSTS)
        && user.func.subtarget.generation() >= Generation::Gfx12;
    let is_nan_ignoring = |min_max_kind| matches!(min_max_kind, MinMaxKind::Min | MinMaxKind::Max) && ignores_nans;
    let is_basic_valu =
        user.has_property(Flag::Valu) && !user.opcode().has_any_property(&[Flag::Sdwa, Flag::Dpp, Flag::Vop3p]);
    Alu::from_instr(user).filter(|alu| is_basic_valu && alu.get_source_element_bits() == bits).is_some_and(|alu| {
        match alu.get_op() {
            Op::Compare(Predicate::Float(_)) => true,
            Op::Float(FloatOp::MinOrMax(min_max_kind)) => is_nan_ignoring(min_max_kind),
            Op::Float(FloatOp::NestedMinOrMax(first, second)) => is_nan_ignoring(first) && is_nan_ignoring(second),
            Op::Float(FloatOp::Med3) => ignores_nans,
            _ => false,
        }
    })
}

/// `x * 2^n` is `ldexp(x, n)`, whose integer operand is an immediate, whereas the f64 factor needs registers.
fn fold_mul_to_ldexp(site: &Site, root: Node) -> Option<Value> {
    const FRACTION_BITS: u32 = 52;
    const BIAS: i32 = 1023;
    let factor = root.args[1].constant().filter(|factor| factor.trailing_zeros() >= FRACTION_BITS)?;
    let exponent = Some((factor >> FRACTION_BITS) as i32).filter(|biased| (1..=2 * BIAS).contains(biased))? - BIAS;
    let template = site.subtarget().build_instr(op::V_LDEXP_F64_e64).with_flags(site.root.flags());
    site.emit_from_template(template, [root.args[0], Value::word(exponent as u32)])
}

/// Folds a negation, absolute value or negated absolute value into the source modifiers of a select.
fn fold_select_sign_modifiers(site: &Site, root: Node) -> Option<Value> {
    let match_sign_op = |select_value: Value| {
        let logic = site.def_where(select_value, |op| matches!(op, Op::Xor | Op::And | Op::Or))?;
        match (logic.op, logic.with_constant()?) {
            (Op::Xor, (x, SIGN_MASK)) => Some((x, modifier::NEG)),
            (Op::Or, (x, SIGN_MASK)) => Some((x, modifier::NEG | modifier::ABS)),
            (Op::And, (x, mask)) if mask == SIGN_MASK - 1 => Some((x, modifier::ABS)),
            _ => None,
        }
    };
    let (mut template, mut args) = (site.subtarget().build_instr(op::V_CNDMASK_B32_e64), root.args);
    for (select_value, name) in args.iter_mut().zip([OpName::Src1Modifiers, OpName::Src0Modifiers]) {
        let current_modifiers = site.root.get_named_imm(name);
        let (source, modifiers) = match_sign_op(*select_value)
            .filter(|_| current_modifiers == 0 && site.has_one_use(*select_value))
            .unwrap_or((*select_value, current_modifiers));
        (*select_value, template) = (source, template.with_operand(name, modifiers));
    }
    (args != root.args).then_some(())?;
    site.emit_from_template(template, args)
}
