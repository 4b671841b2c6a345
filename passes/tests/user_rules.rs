//! Rules as a user writes them, for operations that no built-in rule builds.

use mir::equivalence::{CompareOptions, EquivalenceResult, compare_functions};
use mir::semantics::Op;
use mir::semantics::Signedness::Unsigned;
use mir::syntax::{TargetOptions, parse_functions};
use passes::rewrite::{self, Node, Rule, Site, Value};
use passes::{Context, Pass, Pipeline, Registry};

/// `max(a, b) - min(a, b)` is the absolute difference.
fn combine_absolute_difference(site: &Site, root: Node) -> Option<Value> {
    let [a, b, _] = site.def_as(root.args[0], Op::Max(Unsigned))?.args;
    let min = site.def_as(root.args[1], Op::Min(Unsigned))?;
    site.require(min.orders().any(|min| min.args[..2] == [a, b]), "the sources differ")?;
    site.build(Op::Distance(Unsigned), [a, b, Value::word(0)])
}

/// `max(a, b) - b` is a saturating subtraction.
fn combine_saturating_sub(site: &Site, root: Node) -> Option<Value> {
    let max = site.def_as(root.args[0], Op::Max(Unsigned))?.orders().find(|max| max.args[1] == root.args[1])?;
    site.build(Op::SubSat(Unsigned), [max.args[0], max.args[1]])
}

/// A copy of the high half of `a * b + 0` is a high multiply.
fn combine_high_product(site: &Site, root: Node) -> Option<Value> {
    let (product, 32) = site.match_subreg_def(root.args[0], Op::MadWide(Unsigned))? else { return None };
    let [a, b, addend] = product.args;
    site.require(addend.is(0), "the addend is not zero")?;
    site.build(Op::MulHigh(Unsigned), [a, b])
}

/// `a * b + a * c` is `a * (b + c)`.
fn factor_product(site: &Site, root: Node) -> Option<Value> {
    let [a, b, _] = site.def_as(root.args[0], Op::Mul)?.args;
    let c = site.def_as(root.args[1], Op::Mul).filter(|product| product.args[0] == a)?.args[1];
    site.build(Op::Mul, [a, site.build(Op::Add, [b, c])?])
}

const RULES: &[Rule] = &[
    Rule::new("absolute-difference", &[Op::Sub], combine_absolute_difference),
    Rule::new("saturating-sub", &[Op::Sub], combine_saturating_sub),
    Rule::on_opcodes("high-product", &[mir::target::op::COPY], combine_high_product).even_on_a_tie(),
    Rule::new("common-factor", &[Op::Add], factor_product),
];
const PASS: Pass = Pass::peephole("user-rules", "Apply user rules", |func, context| rewrite::run(func, context, RULES));

/// Runs the rules on `instrs`, which compute `%r` from `%a`, `%b` and `%c`, and checks that the result is valid and
/// equivalent and contains `expected`.
fn assert_rewrites(cpu: &str, instrs: &[&str], expected: &str) {
    let text = format!(
        "name: f
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0, $vgpr1, $vgpr2
    %a:vgpr_32 = COPY $vgpr0
    %b:vgpr_32 = COPY $vgpr1
    %c:vgpr_32 = COPY $vgpr2
    {}
    S_ENDPGM 0, implicit %r
",
        instrs.join("\n    ")
    );
    let before = parse_functions(&text, &TargetOptions::new(cpu, "")).unwrap().remove(0);
    let mut after = before.clone();
    let pipeline = Pipeline::parse_passes(PASS.name, &Registry::builtin().with(PASS)).unwrap();
    pipeline.run_passes(&mut after, &mut Context::default(), &mut ()).unwrap();
    let body = after.format_body().to_string();
    assert!(body.contains(expected), "{cpu}: expected `{expected}` in\n{body}");
    assert!(mir::verify::verify_function(&after).is_empty(), "{cpu}: invalid result\n{body}");
    let result = compare_functions(&before, &after, &CompareOptions::default()).result;
    std::assert_matches!(result, EquivalenceResult::Equivalent, "{cpu}:\n{body}");
}

const MAX: &str = "%max:vgpr_32 = V_MAX_U32_e64 %b, %a, implicit $exec";

#[test]
fn builds_absolute_difference() {
    let min = "%min:vgpr_32 = V_MIN_U32_e64 %a, %b, implicit $exec";
    let sub = "%r:vgpr_32 = V_SUB_U32_e64 %max, %min, 0, implicit $exec";
    assert_rewrites("gfx900", &[MAX, min, sub], "V_SAD_U32_e64 %b, %a, 0, 0");
}

#[test]
fn builds_saturating_sub() {
    let sub = "%r:vgpr_32 = V_SUBREV_U32_e64 %b, %max, 0, implicit $exec";
    assert_rewrites("gfx900", &[MAX, sub], "V_SUB_U32_e64 %a, %b, 1");
}

#[test]
fn builds_saturating_sub_only_with_integer_clamp() {
    let sub = "%r:vgpr_32, dead %carry:sreg_64_xexec = V_SUB_CO_U32_e64 %max, %b, 0, implicit $exec";
    assert_rewrites("gfx803", &[MAX, sub], "V_SUB_CO_U32_e64 %a, %b, 1");
    assert_rewrites("gfx700", &[MAX, sub], "V_SUB_CO_U32_e64 %max, %b, 0");
}

#[test]
fn builds_high_multiply() {
    let product = "%product:vreg_64, dead %carry:sreg_64 = V_MAD_U64_U32_e64 %a, %b, 0, 0, implicit $exec";
    assert_rewrites("gfx900", &[product, "%r:vgpr_32 = COPY %product.sub1"], "V_MUL_HI_U32_e64 %a, %b");
}

#[test]
fn chains_zero_extended_16bit_operations() {
    let instrs = [
        "%ab:vgpr_32 = V_MUL_LO_U16_e64 %a, %b, implicit $exec",
        "%ac:vgpr_32 = V_MUL_LO_U16_e64 %a, %c, implicit $exec",
        "%r:vgpr_32 = V_ADD_U16_e64 %ab, %ac, 0, implicit $exec",
    ];
    assert_rewrites("gfx900", &instrs, "%r:vgpr_32 = V_MUL_LO_U16_e64 %a, ");
}
