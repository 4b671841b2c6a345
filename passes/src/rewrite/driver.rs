//! The worklist algorithm that applies rules.

use std::collections::VecDeque;

use mir::semantics::{Alu, OpcodeSemantics};
use mir::{Diagnostic, Function, InstrId, Properties};
use rustc_hash::FxHashSet;

use super::commit::Rewrite;
use super::dispatch::{DispatchTable, MAX_RULES};
use super::{Node, Rule, Site, decode, profit, validate};
use crate::Context;
use crate::utils::register_budget::RegisterBudget;

/// Tries `rules` in order on each instruction, and again on the neighbors of each rewrite. It always returns `Ok`; the
/// return type is that of [`Pass::run`](crate::Pass::run).
///
/// More than 31 rules are split into groups of 31, which run one after the other.
pub fn run(func: &mut Function, context: &mut Context, rules: &'static [Rule]) -> Result<(), Diagnostic> {
    rules.chunks(MAX_RULES).try_for_each(|rules| {
        let dispatch = DispatchTable::get_or_create(rules);
        run_on_roots(func, context, rules, |func| dispatch.collect_roots(func))
    })
}

/// Like [`run`] for one group, in a pass whose `collect_roots` finds all possible roots faster than a scan.
pub(crate) fn run_on_roots(
    func: &mut Function,
    context: &mut Context,
    rules: &'static [Rule],
    collect_roots: impl FnOnce(&Function) -> Vec<InstrId>,
) -> Result<(), Diagnostic> {
    if !func.is_ssa() || func.properties.contains(Properties::NO_VREGS) {
        return Ok(());
    }
    let (mut worklist, mut requeued) = (VecDeque::from(collect_roots(func)), FxHashSet::default());
    let dispatch = DispatchTable::get_or_create(rules);
    context.with_preserved_exec(func, |func, context, analyses| {
        let (mut initial_count, budget) = (worklist.len(), RegisterBudget::default());
        while let Some(id) = worklist.pop_front() {
            if initial_count > 0 {
                initial_count -= 1;
            } else {
                requeued.remove(&id);
            }
            let Some(root) = func.try_get_instr(id) else { continue };
            let mut site = Site::new(func, analyses, id, context.pass(), "");
            let Some(rewrite) = find_first_rewrite(&mut site, &budget, dispatch.iter_candidate_rules(root)) else {
                continue;
            };
            let rule = site.planner.scope.rule;
            if !context.fire(rule) {
                break;
            }
            log::debug!(target: context.pass(), "{rule} rewrites `{root}`");
            drop(site);
            rewrite.apply_rewrite(func, |id| worklist.extend(requeued.insert(id).then_some(id)));
        }
    });
    Ok(())
}

/// Returns the rewrite of the first of `rules` that succeeds, and leaves that rule's name in the scope of `site`.
fn find_first_rewrite(
    site: &mut Site,
    budget: &RegisterBudget,
    rules: impl Iterator<Item = &'static Rule>,
) -> Option<Rewrite> {
    let instr = site.root;
    if instr.get_dst()?.reg.as_vreg().is_some_and(|result| site.func.count_uses(result) == 0) {
        return None;
    }
    let mut decoded = None::<Node>;
    for rule in rules {
        site.planner.scope.rule = rule.name();
        let (planner, scope) = (&site.planner, &site.planner.scope);
        let root = match decoded {
            Some(root) => root,
            None if OpcodeSemantics::from_opcode(instr.opcode()).is_some() => {
                *decoded.insert(decode::decode_node(scope, instr, &Alu::from_instr(instr)?)?)
            }
            None => *decoded.insert(decode::match_root_move(scope)?),
        };
        if !rule.accepts_root(root) {
            continue;
        }
        let try_rule = |root| {
            planner.plan.borrow_mut().clear();
            let rewrite = validate::plan_rewrite(planner, (rule.apply)(site, root)?)?;
            profit::check_profitability(scope, &rewrite, rule.allows_equal_cost)?;
            profit::check_register_pressure(scope, &rewrite, budget).map(|()| rewrite)
        };
        if let found @ Some(_) = if rule.skips_commutation { try_rule(root) } else { root.orders().find_map(try_rule) }
        {
            return found;
        }
    }
    None
}
