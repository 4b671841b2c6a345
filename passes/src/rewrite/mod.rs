//! Peepholes as rules, and the driver that runs them.
//!
//! A [`Rule`] is a function from a [`Node`], the root instruction of a pattern, to a [`Value`] that can replace its
//! result. It inspects other instructions and plans new ones through a [`Site`], and does not modify the function.
//! [`run`] applies the plan if it is legal and cheaper than the instructions that it makes dead.
//!
//! ```
//! use mir::semantics::Op;
//! use passes::Pass;
//! use passes::rewrite::{self, Node, Rule, Site, Value};
//!
//! /// `(a ^ b) ^ c` is one instruction.
//! fn xor3(site: &Site, root: Node) -> Option<Value> {
//!     let [inner, c, _] = root.args;
//!     let [a, b, _] = site.def_as(inner, Op::Xor)?.args;
//!     site.build(Op::Xor3, [a, b, c])
//! }
//!
//! const RULES: &[Rule] = &[Rule::new("xor3", &[Op::Xor], xor3)];
//!
//! const PASS: Pass = Pass::peephole("fuse-xors", "Fuse two xors", |func, context| rewrite::run(func, context, RULES));
//! ```
//!
//! A rule needs to be correct only for a single lane. The driver guarantees the rest:
//!
//! - A vector instruction is visible only if it ran in every lane that is active at the root, in the same iteration of
//!   any loop. In a function with whole-wave code, none is visible.
//! - A lane mask is matched only as a condition, which is a 1-bit value. If the bits of inactive lanes are used, the
//!   driver clears them.
//! - A physical register or SCC is read only where it still contains the same value, and SCC is clobbered only where it
//!   is dead.
//! - A root is not rewritten if it is in a bundle or if its carry or SCC is used. Floating-point instructions are
//!   invisible in a function that is `strictfp` or changes the mode.
//! - A function that is not in SSA form is not modified.

mod build;
mod commit;
mod decode;
mod dispatch;
mod driver;
mod known_bits;
mod lane_masks;
mod matcher;
mod opcodes;
mod plan;
mod profit;
pub(crate) mod rejection;
mod rule;
mod scope;
mod site;
#[cfg(test)]
mod tests;
mod trace;
mod validate;
mod value;

pub use driver::run;
pub(crate) use driver::run_on_roots;
pub use rule::{Rule, RuleFn};
pub use site::Site;
pub use value::{Node, Value};
