//! The built-in passes and the default pipeline.

use crate::global_isel::abs_sat;
use crate::llvm::post_ra::{exec_masking, exec_masking_pre_ra, machine_cp, pre_emit_peephole};
use crate::llvm::ssa::{
    dead_mi_elimination, dpp_combine, fix_sgpr_copies, fold_operands, i1_copies, load_store_opt, machine_cse,
    machine_licm, machine_sink, opt_phis, peephole_opt, peephole_sdwa, shrink_instructions,
};
use crate::manager::context::RuleCounts;
use crate::peephole::{
    encode_constants, fold_addresses, fold_cndmask, fold_floats, fold_known_bits, fold_logic, fold_selects,
    fold_shifts, fold_wide_ops, fuse_operations, minimize_scc, pair_copies, share_values, thread_branches,
};
use crate::rewrite::Rule;
use crate::{NamedPipeline, Pass, Registry, rule_names};

const PEEPHOLES: NamedPipeline = NamedPipeline {
    name: "peepholes",
    summary: "The native peepholes in their recommended order, with dead code elimination",
    passes: "fixpoint(\
        dead-mi-elimination,\
        si-fold-cndmask,\
        si-fold-known-bits,\
        si-minimize-scc,\
        si-thread-branches,\
        si-fold-shifts,\
        si-fold-addresses,\
        si-fold-wide-ops,\
        si-fold-selects,\
        si-fold-floats,\
        si-fold-logic,\
        si-fuse-operations,\
        si-encode-constants,\
        si-share-values,\
        si-pair-copies)",
};

const LLC_SSA: NamedPipeline = NamedPipeline {
    name: "llc-ssa",
    summary: "llc's optimizations of MIR in SSA form, in its order",
    passes: "\
        dead-mi-elimination,\
        early-machinelicm,\
        machine-cse,\
        machine-sink,\
        peephole-opt,\
        dead-mi-elimination,\
        si-fold-operands,\
        gcn-dpp-combine,\
        si-load-store-opt,\
        si-peephole-sdwa,\
        early-machinelicm,\
        machine-cse,\
        si-fold-operands,\
        dead-mi-elimination,\
        si-shrink-instructions",
};

/// Adds each pass with its rule names to a registry. In a debug build, the pass then panics if it counts another rule.
macro_rules! register_passes {
    ($registry:expr, $($pass:path => $rule_names:expr,)*) => {
        $registry$(.with_rules(
            Pass {
                run: |func, context| {
                    let old_counts = cfg!(debug_assertions).then(|| context.rule_counts.clone());
                    let result = ($pass.run)(func, context);
                    if let Some(old_counts) = old_counts {
                        assert_new_rules_are_listed(&old_counts, &context.rule_counts, &$rule_names[..]);
                    }
                    result
                },
                ..$pass
            },
            || $rule_names.to_vec(),
        ))*
    };
}

impl Registry {
    /// Returns the passes and pipelines of this crate.
    pub fn builtin() -> Registry {
        register_passes!(
            Registry::from_pipelines(&[PEEPHOLES, LLC_SSA]),
            abs_sat::LEGALIZE => rule_names::LEGALIZE_ABS_SAT,
            abs_sat::SELECT => rule_names::SELECT_ABS_SAT,
            fix_sgpr_copies::PASS => rule_names::FIX_SGPR_COPIES,
            i1_copies::PASS => rule_names::I1_COPIES,
            fold_operands::PASS => rule_names::FOLD_OPERANDS,
            opt_phis::PASS => rule_names::OPT_PHIS,
            machine_licm::PASS => rule_names::MACHINE_LICM,
            machine_sink::PASS => rule_names::MACHINE_SINK,
            machine_cse::PASS => rule_names::MACHINE_CSE,
            peephole_opt::PASS => rule_names::PEEPHOLE_OPT,
            dpp_combine::PASS => rule_names::DPP_COMBINE,
            load_store_opt::PASS => rule_names::LOAD_STORE_OPT,
            peephole_sdwa::PASS => rule_names::PEEPHOLE_SDWA,
            dead_mi_elimination::PASS => rule_names::DEAD_MI_ELIMINATION,
            shrink_instructions::PASS => rule_names::SHRINK_INSTRUCTIONS,
            exec_masking_pre_ra::PASS => rule_names::EXEC_MASKING_PRE_RA,
            exec_masking::PASS => rule_names::EXEC_MASKING,
            machine_cp::PASS => rule_names::MACHINE_CP,
            pre_emit_peephole::PASS => rule_names::PRE_EMIT_PEEPHOLE,
            fold_cndmask::PASS => collect_names(fold_cndmask::RULES),
            fold_known_bits::PASS => collect_names(fold_known_bits::RULES),
            minimize_scc::PASS => rule_names::MINIMIZE_SCC,
            encode_constants::PASS => rule_names::ENCODE_CONSTANTS,
            fold_addresses::PASS => rule_names::FOLD_ADDRESSES,
            fold_floats::PASS => collect_names(fold_floats::RULES),
            fold_logic::PASS => collect_names(fold_logic::RULES),
            fold_selects::PASS => collect_names(fold_selects::RULES),
            fold_shifts::PASS => collect_names(fold_shifts::RULES),
            fold_wide_ops::PASS => collect_names(fold_wide_ops::RULES),
            fuse_operations::PASS => collect_names(fuse_operations::RULES),
            pair_copies::PASS => rule_names::PAIR_COPIES,
            share_values::PASS => rule_names::SHARE_VALUES,
            thread_branches::PASS => rule_names::THREAD_BRANCHES,
        )
    }
}

fn collect_names(rules: &[Rule]) -> Vec<&'static str> {
    rules.iter().map(Rule::name).collect()
}

/// Panics if a rule is in `new_counts` but neither in `old_counts` nor in `rule_names`.
fn assert_new_rules_are_listed(old_counts: &RuleCounts, new_counts: &RuleCounts, rule_names: &[&str]) {
    for (pass, rule) in new_counts.keys().filter(|key| !old_counts.contains_key(key)) {
        assert!(rule_names.contains(rule), "rule '{rule}' of {pass} is missing from rule_names.rs");
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use mir::Function;
    use mir::target::{Os, Subtarget};

    use super::*;
    use crate::{Context, Pipeline};

    const MOCK_PASS: Pass = Pass::peephole("toy", "Count two rules", |_, context| {
        ["listed", "unlisted"].into_iter().for_each(|rule| context.count_rewrite(rule));
        Ok(())
    });

    #[test]
    #[should_panic(expected = "rule 'unlisted' of toy is missing")]
    fn panics_on_unlisted_rule() {
        let registry = register_passes!(Registry::builtin(), MOCK_PASS => ["listed"],);
        let mut func = Function::new("f", Subtarget::new(Default::default(), Os::Unknown, "gfx900", "").unwrap());
        func.push_block();
        let pipeline = Pipeline::parse_passes("toy", &registry).unwrap();
        pipeline.run_passes(&mut func, &mut Context::default(), &mut ()).unwrap();
    }
}
