//! A `runner` with one more pass.

use runner::mir::semantics::Op;
use runner::passes::rewrite::{self, Node, Rule, Site, Value};
use runner::passes::{Pass, Registry};

/// `(a | b) - (a & b)` is `a ^ b`.
fn or_minus_and(site: &Site, root: Node) -> Option<Value> {
    let [a, b, _] = site.def_as(root.args[0], Op::Or)?.args;
    let and = site.def_as(root.args[1], Op::And)?;
    site.require(and.orders().any(|and| and.args[..2] == [a, b]), "the sources differ")?;
    site.build(Op::Xor, [a, b])
}

const RULES: &[Rule] = &[Rule::new("or-minus-and", &[Op::Sub], or_minus_and)];
const PASS: Pass = Pass::peephole("find-xor", "Find exclusive ors", |func, context| rewrite::run(func, context, RULES));

fn main() -> std::process::ExitCode {
    runner::main(&Registry::builtin().with(PASS))
}

#[cfg(test)]
mod tests;
