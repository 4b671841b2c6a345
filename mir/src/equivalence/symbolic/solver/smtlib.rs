//! Queries in SMT-LIB 2, for an independent solver to check.

use itertools::Itertools;

use super::bit_blast::{Satisfiability, find_reachable_terms};
use super::term::{Term, TermData, TermKind};

/// Formats the query whether `formula` can be true. Its `:status` is `result`.
pub(crate) fn format_query(formula: Term, result: &Satisfiability) -> String {
    let status = match result {
        Satisfiability::Unsatisfiable => "unsat",
        Satisfiability::Satisfiable(_) => "sat",
        Satisfiability::LimitReached => "unknown",
    };
    let terms = formula.arena.terms.borrow();
    let indices = find_reachable_terms(&terms, [formula.index]).into_iter().positions(|is_reachable| is_reachable);
    let definitions = indices.map(|index| format_definition(index, &terms[index])).join("\n");
    format!(
        "(set-logic QF_BV)\n(set-info :status {status})\n{definitions}\n(assert (= t{} #b1))\n(check-sat)\n",
        formula.index
    )
}

fn format_definition(index: usize, term: &TermData) -> String {
    let (width, operands) = (term.width, term.operands.iter().map(|operand| format!("t{operand}")).join(" "));
    let apply = |function: &str| format!("({function} {operands})");
    let expression = match term.kind {
        TermKind::Variable(_) => return format!("(declare-const t{index} (_ BitVec {width}))"),
        TermKind::Constant(value) => format!("(_ bv{value} {width})"),
        TermKind::Not => apply("bvnot"),
        TermKind::And => apply("bvand"),
        TermKind::Or => apply("bvor"),
        TermKind::Xor => apply("bvxor"),
        TermKind::Add => apply("bvadd"),
        TermKind::Sub => apply("bvsub"),
        TermKind::Mul => apply("bvmul"),
        TermKind::Shl => apply("bvshl"),
        TermKind::Lshr => apply("bvlshr"),
        TermKind::Ashr => apply("bvashr"),
        TermKind::Udiv => apply("bvudiv"),
        TermKind::Extract(offset) => apply(&format!("(_ extract {} {offset})", offset + width - 1)),
        TermKind::Concat => apply("concat"),
        TermKind::Equal => apply("bvcomp"),
        TermKind::UnsignedLess => format!("(ite {} #b1 #b0)", apply("bvult")),
        TermKind::Select => format!("(ite (= t{} #b1) t{} t{})", term.operands[0], term.operands[1], term.operands[2]),
    };
    format!("(define-fun t{index} () (_ BitVec {width}) {expression})")
}
