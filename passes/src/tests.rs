//! Checks that some MIR input reaches each reason for rejecting a rewrite.
//!
//! The inputs are the test files of each built-in peephole, and `tests/rejections.mir` for the remaining reasons.

use std::cell::RefCell;
use std::fs;
use std::path::Path;

use itertools::Itertools;
use mir::Function;
use mir::semantics::Op;
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::op;

use crate::peephole::minimize_scc::rejection::SccRejection;
use crate::peephole::rejection::RuleRejection;
use crate::rewrite::rejection::Rejection;
use crate::rewrite::{self, Node, Rule, Site, Value};
use crate::{Context, Pass, Pipeline, Registry};

thread_local!(static LOG_MESSAGES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

struct CapturingLogger;

impl log::Log for CapturingLogger {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        LOG_MESSAGES.with_borrow_mut(|messages| messages.push(record.args().to_string()));
    }

    fn flush(&self) {}
}

/// Returns a replacement that the driver must reject, depending on the name of the function.
fn build_invalid_replacement(site: &Site, root: Node) -> Option<Value> {
    let [a, b, condition] = root.args;
    match site.func.name.as_str() {
        "unsupported_opcode" => site.emit(op::V_ADD_CO_U32_e32, [a, b]),
        "unreadable_source" => site.emit(op::V_NOT_B32_e32, [a, b]),
        "illegal_operands" => site.build_scalar(Op::And, [a, b]),
        "droppable_clamp" => {
            let mut add = site.subtarget().build_instr(op::V_ADD_CO_U32_e64);
            *add.operands.last_mut()? = 1.into();
            site.emit_from_template(add, [a, Value::word(1000)])
        }
        "width_mismatch" => site.part(a, 0, 8),
        "conflicting_scc_defs" => site.build(Op::Select, [site.build(Op::Xor, [a, b])?, b, condition]),
        "sinks_into_loop" => site.build(Op::Xor, [site.build(Op::And, [b, Value::word(7)])?, b]),
        "inactive_lanes_used" => Some(Value::of(1, 1)),
        _ => Some(a),
    }
}

const INVALID_RULES: &[Rule] = &[
    Rule::new("invalid-replacement", &[Op::Mul, Op::Select], build_invalid_replacement),
    Rule::on_opcodes("invalid-replacement", &[op::V_READFIRSTLANE_B32], build_invalid_replacement),
];
const INVALID_PASS: Pass = Pass::peephole("invalid-rules", "Propose invalid rewrites", |func, context| {
    rewrite::run(func, context, INVALID_RULES)
});

/// Runs `passes` on `func`, and returns the log messages.
fn collect_messages(mut func: Function, passes: &str) -> Vec<String> {
    let pipeline = Pipeline::parse_passes(passes, &Registry::builtin().with(INVALID_PASS)).unwrap();
    pipeline.run_passes(&mut func, &mut Context::default(), &mut ()).unwrap();
    LOG_MESSAGES.take()
}

/// Returns the valid functions in the file `path`, for each `-mcpu=` that occurs in the file.
fn load_functions(path: &Path) -> Vec<Function> {
    let text = fs::read_to_string(path).unwrap();
    let cpus = text.split_whitespace().filter_map(|token| token.strip_prefix("-mcpu=")).unique();
    let functions = cpus.flat_map(|cpu| parse_functions(&text, &TargetOptions::new(cpu, "")).unwrap());
    functions.filter(|func| mir::verify::verify_function(func).is_empty()).collect()
}

/// Returns true if the reason in the log line `message` is an instance of the format string `format`.
fn matches_format(message: &str, format: &str) -> bool {
    let Some((_, mut reason)) = message.split_once("`: ") else { return false };
    let mut literals = format.split(['{', '}']).step_by(2);
    literals.all(|literal| reason.split_once(literal).map(|(_, rest)| reason = rest).is_some())
}

#[test]
fn reaches_every_rejection() {
    log::set_logger(&CapturingLogger).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    let crate_directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    let variants = [Rejection::MESSAGES, RuleRejection::MESSAGES, SccRejection::MESSAGES].concat();
    let mut messages = Vec::new();
    let peepholes = Pipeline::parse_passes("peepholes", &Registry::builtin()).unwrap();
    for pass in peepholes.collect_passes().into_iter().map(|pass| pass.name).filter(|name| name.starts_with("si-")) {
        for entry in fs::read_dir(crate_directory.join("../mir-tests").join(pass)).unwrap() {
            let functions = load_functions(&entry.unwrap().path());
            messages.extend(functions.into_iter().flat_map(|func| collect_messages(func, pass)));
        }
    }
    for func in load_functions(&crate_directory.join("tests/rejections.mir")) {
        let (name, start) = (&func.name, messages.len());
        let (variant, format) =
            variants.iter().find(|(variant, _)| variant.eq_ignore_ascii_case(&name.replace('_', ""))).unwrap();
        messages
            .extend(["peepholes", INVALID_PASS.name].iter().flat_map(|passes| collect_messages(func.clone(), passes)));
        let logged = &messages[start..];
        assert!(
            logged.iter().any(|message| matches_format(message, format)),
            "{name} does not reach {variant}: {logged:#?}"
        );
    }

    let unreached =
        variants.iter().filter(|(_, format)| !messages.iter().any(|message| matches_format(message, format)));
    let unreached = unreached.map(|(variant, _)| variant).collect_vec();
    assert!(unreached.is_empty(), "add a function to tests/rejections.mir that reaches each of {unreached:?}");
}
