//! `runner explore`.

use itertools::Itertools;
use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::mock_passes::{self, format_function};
use crate::support::{CommandResult, TestDirectory, run_with_closed_stdout};

const ORDERING_MIR: &str = include_str!("../../../mir-tests/examples/ordering.mir");

fn run_explore(directory: &TestDirectory, flags: &[&str], mir: &str) -> CommandResult {
    directory.run_command(&[&["explore", "-mcpu=gfx1030", "-"], flags].concat(), mir)
}

#[track_caller]
fn run_explore_json(directory: &TestDirectory, flags: &[&str], mir: &str) -> Value {
    let result = run_explore(directory, &[flags, &["--json=-"]].concat(), mir);
    result.assert_output(0, &[]);
    serde_json::from_str(&result.stdout).unwrap()
}

fn collect_order_costs(results: &Value) -> Vec<(&str, u64)> {
    let orders = results["orders"].as_array().unwrap().iter();
    orders.map(|order| (order["passes"].as_str().unwrap(), order["cost"].as_u64().unwrap())).collect()
}

/// `1-to-3` blocks `1-to-2`, which enables `erase-2`.
const MOCK_PASSES_FLAG: &str = "-passes=erase-2,1-to-3,1-to-2,idle";

fn format_sample_functions() -> String {
    format_function("f", &[1, 1, 2]) + &format_function("g", &[1]) + &format_function("h", &[3])
}

#[test]
fn matches_costs_of_brute_force_enumeration() {
    let builtin_passes = "machine-cse,si-fold-operands,si-fold-cndmask,dead-mi-elimination";
    let chains = format_function("f", &[0, 1, 2]) + &format_function("g", &[0, 0]);
    for (passes, mir) in [(builtin_passes, ORDERING_MIR), ("fixpoint(erase-2,1-to-3,1-to-2,0-to-1)", &chains)] {
        let directory = mock_passes::create_test_directory();
        let results = run_explore_json(&directory, &["-passes", passes], mir);
        let compute_reference_cost = |order| {
            let output = directory.run_command(&["-mcpu=gfx1030", "-passes", order], mir).stdout;
            run_explore_json(&directory, &["--compare=none"], &output)["input_cost"].as_u64().unwrap()
        };
        let reference_costs = collect_order_costs(&results)
            .iter()
            .map(|&(order, _)| (order, compute_reference_cost(order)))
            .unique()
            .collect_vec();
        assert_eq!((reference_costs.len(), &reference_costs), (24, &collect_order_costs(&results)));
        assert_eq!(results["best"]["cost"], reference_costs.iter().map(|order| order.1).min().unwrap());
        assert!(results["best"]["cost"].as_u64() < results["given"]["cost"].as_u64());
        assert!(results["pass_runs"].as_u64().unwrap() < 24 * 4 * 2 / 2, "pass runs are not memoized");
    }
}

#[test]
fn prints_results_table() {
    let result = run_explore(&mock_passes::create_test_directory(), &[MOCK_PASSES_FLAG], &format_sample_functions());
    result.assert_output(
        0,
        &[
            "Evaluated every valid order: 24 orders of 4 passes on 3 functions in 1 file",
            "Order matters: from 7 to 10 instructions (+42.86%).",
            "7      -30.00%    1.0    0.0       16.0          8  -passes=1-to-2,erase-2,1-to-3,idle",
            "the best order improves 2 functions and regresses 0",
            "4  ->  2  -50.00%  f in <stdin>",
            "1-to-2 enables erase-2 in 2 functions",
            "1-to-3 blocks 1-to-2 in 2 functions",
            "Passes with no effect: idle.",
            "equivalent functions: 2, unchanged: 1",
        ],
    );
    assert!(!result.stdout.contains('\x1b'));
    run_explore(&mock_passes::create_test_directory(), &["-passes=idle,erase-2"], &format_sample_functions())
        .assert_output(0, &["Order does not matter"]);
}

#[test]
fn reports_regressions_and_per_function_best_cost() {
    // The second pipeline prevents erasing the `S_NOP 1` in `f`, but erases both `S_NOP 0` in `g`.
    let mir = format_function("f", &[1]) + &format_function("g", &[0, 0]);
    let flags = ["--compare=1-to-2,erase-2", "--compare=1-to-3,0-to-1,1-to-2,erase-2"];
    let results = run_explore_json(&mock_passes::create_test_directory(), &flags, &mir);
    let counts = ["helped", "hurt", "cost_with_best_order_each"].map(|key| &results[key]);
    assert_eq!(json!([results["given"]["cost"], results["best"]["cost"], counts]), json!([6, 5, [1, 1, 4]]));
}

#[test]
fn excludes_dead_code_and_copies_from_cost() {
    let format_mir = |body: &str| {
        format!(
            "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec\n\
             {body}    SI_RETURN implicit %0\n"
        )
    };
    let padded = format_mir("    %1:vgpr_32 = COPY %0\n    %2:vgpr_32 = V_NOT_B32_e32 %1, implicit $exec\n")
        .replace("implicit %0", "implicit %0, implicit %1");
    for objective in ["instructions", "vector-instructions", "bytes", "cycles", "pressure"] {
        let compute_cost = |mir| {
            run_explore_json(&TestDirectory::new(), &["--compare=none", "--objective", objective], mir)["input_cost"]
                .take()
        };
        let baseline = format_mir("");
        assert_eq!(compute_cost(&padded), compute_cost(&baseline), "{objective}");
        assert_ne!(compute_cost(&baseline), 0, "{objective}");
    }
}

#[test]
fn weights_cycles_by_loop_depth() {
    let mir = "---\nname: f\nbody: |\n  bb.0:\n    S_NOP 0\n  bb.1:\n    S_NOP 0\n    \
               S_CBRANCH_SCC1 %bb.1, implicit undef $scc\n  bb.2:\n    S_ENDPGM 0\n";
    assert_eq!(
        run_explore_json(&TestDirectory::new(), &["--compare=none", "--objective=cycles"], mir)["input_cost"],
        1 + 2 * 8 + 1
    );
}

#[test]
fn searches_repeats_and_omissions_deterministically() {
    let mir = (0..40).map(|index| format_function(&format!("f{index}"), &[index % 2, index % 3, index % 4])).join("");
    let run_search = |seed, jobs| {
        let flags =
            ["-passes=1-to-3,erase-2,1-to-2,0-to-1,idle", "--strategy=search", "--max-orders=400", "--budget=1h"];
        run_explore_json(
            &mock_passes::create_test_directory(),
            &[&flags[..], &["--seed", seed, "-j", jobs]].concat(),
            &mir,
        )
    };
    let results = run_search("7", "1");
    assert_eq!(json!([results["strategy"], results["best"]["passes"]]), json!(["search", "0-to-1,1-to-2,erase-2"]));
    assert!(collect_order_costs(&results).iter().any(|(order, _)| !order.split(',').all_unique()));
    assert_eq!(results, run_search("7", "5"));
    assert_ne!(collect_order_costs(&results), collect_order_costs(&run_search("8", "1")));
}

#[test]
fn distinguishes_omission_from_order_in_large_search() {
    let passes = format!(
        "-passes=erase-2,{}",
        (1..9).map(|count| "function(".repeat(count) + "idle" + &")".repeat(count)).join(",")
    );
    run_explore(&mock_passes::create_test_directory(), &[&passes, "--max-orders=100"], &format_sample_functions())
        .assert_output(0, &["Searched 100 orders of 9 passes", "Order does not matter here", "that omit no pass"]);
}

#[test]
fn reports_termination_reason_in_json() {
    let directory = mock_passes::create_test_directory();
    for (flags, expected) in [
        (&["--strategy=exhaustive"][..], "complete"),
        (&["--strategy=search", "--budget=1h", "--max-orders=2"], "budget"),
        (&["--strategy=search", "--budget=1h"], "settled"),
    ] {
        let results =
            run_explore_json(&directory, &[&["-passes=erase-2,idle"], flags].concat(), &format_sample_functions());
        assert_eq!(results["ending"], expected, "{flags:?}");
    }
}

#[test]
fn stops_at_deadline_if_passes_are_slower_than_estimated() {
    // Each run takes a tenth of the budget, and reaches a new state so that no result is shared.
    let slow_pass = mock_passes::create_pass("slow", |func, _| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        let start = mir::InsertPoint::Start(func.get_entry_block().unwrap());
        func.insert(start, func.build_instr(mir::target::op::S_NOP).add_operand(0));
        Ok(())
    });
    let mut directory = mock_passes::create_test_directory();
    directory.registry = directory.registry.with(slow_pass);
    let flags = ["-passes=slow,0-to-1,1-to-2,1-to-3,erase-2", "--strategy=search", "--budget=1s"];
    assert_eq!(run_explore_json(&directory, &flags, &format_sample_functions())["ending"], "clock");
}

#[test]
fn evaluates_only_valid_orders() {
    let mir = include_str!("../../../mir-tests/examples/fix-sgpr-copies.mir");
    let results = run_explore_json(
        &TestDirectory::new(),
        &["-mcpu=gfx900", "-passes=si-fold-operands,si-fix-sgpr-copies,machine-cse"],
        mir,
    );
    assert_eq!(results["tried"], 3);
    assert!(results["notes"][0].as_str().unwrap().contains("it comes before si-fix-sgpr-copies"));
}

#[test]
fn fails_on_miscompiling_best_order() {
    run_explore(&mock_passes::create_test_directory(), &["-passes=miscompile,erase-2"], &format_sample_functions())
        .assert_output(1, &["The best order MISCOMPILES 3 function(s)", "'f' in <stdin> has a semantic mismatch"]);
}

#[test]
fn escapes_names_in_every_report() {
    let mut directory = mock_passes::create_test_directory();
    directory.registry = directory.registry.with(mock_passes::create_pass("=\"<b>\"", mock_passes::erase_nop_2));
    let input = directory.write_file("a & b.mir", &format_function("<script>f</script>", &[1]));
    let (csv, html) = (directory.get_path("r.csv"), directory.get_path("r.html"));
    directory
        .run_command(
            &["explore", "-mcpu=gfx900", "-passes==\"<b>\",1-to-2", "--csv", &csv, "--html", &html, &input],
            "",
        )
        .assert_output(0, &["-passes='1-to-2,=\"<b>\"'"]);
    assert_eq!(
        directory.read_file("r.csv"),
        "rank,passes,cost,change,finished_cost,same_code,is_given\n\
         1,\"1-to-2,=\"\"<b>\"\"\",2,-1,,1,false\n\
         2,\"'=\"\"<b>\"\",1-to-2\",3,0,,1,true\n"
    );
    let page = directory.read_file("r.html");
    assert!(["&lt;script&gt;f&lt;/script&gt;", "&lt;b&gt;", "a &amp; b.mir"].iter().all(|text| page.contains(text)));
    assert!(!page.contains("<script") && !page.contains("<b>"));
}

#[test]
fn reads_corpus_directory_with_mixed_line_endings() {
    let directory = mock_passes::create_test_directory();
    directory.write_file("corpus/a.mir", &format_sample_functions());
    directory.write_file(
        "corpus/deeper/b.mir",
        &format!("\u{feff}{}", format_sample_functions().trim_end().replace('\n', "\r\n")),
    );
    directory
        .run_command(&["explore", "-mcpu=gfx900", MOCK_PASSES_FLAG, &directory.get_path("corpus")], "")
        .assert_output(0, &["6 functions in 2 files", "from 14 to 20 instructions"]);
}

#[test]
fn rejects_invalid_input_and_preserves_files() {
    let directory = mock_passes::create_test_directory();
    let (report, input) =
        (directory.write_file("r.json", "old"), directory.write_file("x.mir", &format_sample_functions()));
    run_explore(
        &directory,
        &[MOCK_PASSES_FLAG, "--json", &report],
        &format_function("f", &[1]).replace("S_NOP", "S_NOPE"),
    )
    .assert_output(1, &["S_NOPE", "<stdin>:6"]);
    assert_eq!(directory.read_file("r.json"), "old");
    run_explore(&directory, &[MOCK_PASSES_FLAG, "--csv", &input, &input], "").assert_output(1, &["x.mir is an input"]);
    run_explore(&directory, &[MOCK_PASSES_FLAG, "--csv", &directory.get_path("no/r.csv")], "")
        .assert_output(1, &["its directory does not exist"]);
    run_explore(&directory, &[MOCK_PASSES_FLAG, "--budget=soon"], "")
        .assert_output(2, &["expected a duration such as"]);
    run_explore(&directory, &["-passes", &["idle"; 65].join(",")], "").assert_output(1, &["at most 64 passes"]);
}

#[test]
fn writes_reports_before_exit_on_broken_pipe() {
    let directory = TestDirectory::new();
    let (input, page) = (directory.write_file("x.mir", ORDERING_MIR), directory.get_path("r.html"));
    let arguments = ["explore", "-mcpu=gfx1030", "-passes=machine-cse", "--csv=-", "--html", &page, &input];
    assert_eq!(run_with_closed_stdout(&arguments), (Some(141), String::new()));
    assert!(directory.read_file("r.html").ends_with("</html>\n"));
}

#[cfg(unix)]
mod with_llc {
    use super::{assert_eq, *};

    #[test]
    fn ranks_by_final_code_over_estimate() {
        let directory = mock_passes::create_test_directory();
        // This mock llc emits three counted instructions for `S_NOP 3`, and none for any other instruction.
        directory.write_file(
            "resume.sh",
            r#"awk '/^name:/ { print "; -- Begin function " $2 } /S_NOP 3/ { print "\tv_a\n\tv_b\n\ts_waitcnt 0\n\tv_c" }'"#,
        );
        let flags = ["--compare=1-to-2", "--compare=erase-2,1-to-3", "--final", &directory.install_mock_pipeline()];
        let results = run_explore_json(&directory, &flags, &format_function("f", &[1, 2]));
        let top_orders = results["leaders"].as_array().unwrap().iter();
        let top_orders = top_orders.map(|row| [&row["passes"], &row["cost"], &row["finished_cost"]]).collect_vec();
        assert_eq!(json!(top_orders), json!([["1-to-2", 4, 0], ["erase-2,1-to-3", 3, 3]]));
    }

    #[test]
    fn counts_and_skips_orders_rejected_by_llc() {
        let directory = mock_passes::create_test_directory();
        directory.write_file(
            "reject-3.sh",
            "awk '/S_NOP 3/ { print \"invalid operand\" > \"/dev/stderr\"; exit 1 } { print }'",
        );
        run_explore(
            &directory,
            &["-passes=llc:reject-3,1-to-3", &directory.install_mock_pipeline()],
            &format_function("f", &[1]),
        )
        .assert_output(0, &["1 order(s) failed", "invalid operand"]);
    }

    /// The mock llc sends SIGINT to the runner and to itself, as Ctrl-C in a terminal would.
    #[test]
    fn reports_partial_results_on_interrupt() {
        let interrupt = "kill -INT $PPID $$; exit 130";
        let interrupt_if_first =
            format!(r#"text=$(cat); case $text in *"S_NOP 1"*) {interrupt} ;; esac; echo "$text""#);
        for (script, text, flag, expected_order_count) in
            [("last.sh", &*interrupt_if_first, "--top=1", 1), ("resume.sh", interrupt, "--final", 1)]
        {
            let directory = TestDirectory::new();
            directory.write_file("first.sh", "sed '/S_NOP 1/d'");
            directory.write_file(script, text);
            let input = directory.write_file("x.mir", &format_function("f", &[1]));
            let output = std::process::Command::new(env!("CARGO_BIN_EXE_runner"))
                .args(["explore", "-passes=llc:first,llc:last", flag, &directory.install_mock_pipeline(), &input])
                .args(["--json", &directory.get_path("r.json")])
                .output()
                .unwrap();
            let table = String::from_utf8(output.stdout).unwrap();
            assert_eq!(output.status.code(), Some(130), "{table}{}", String::from_utf8_lossy(&output.stderr));
            assert!(table.contains("the results are partial") && table.contains("-passes=llc:first,llc:last"));
            let results: Value = serde_json::from_str(&directory.read_file("r.json")).unwrap();
            assert_eq!(
                json!([results["ending"], results["tried"], results["check"]]),
                json!(["interrupted", expected_order_count, null])
            );
        }
    }
}

fn find_pair<'r>(results: &'r Value, first: &str, second: &str) -> &'r Value {
    results["pairs"].as_array().unwrap().iter().find(|pair| pair["first"] == first && pair["second"] == second).unwrap()
}

#[test]
fn credits_no_effect_to_pass_that_never_fires() {
    let directory = mock_passes::create_test_directory();
    for flags in [&["--strategy=exhaustive"][..], &["--strategy=search", "--max-orders=60"]] {
        let results = run_explore_json(&directory, &[&[MOCK_PASSES_FLAG], flags].concat(), &format_sample_functions());
        for other in ["erase-2", "1-to-3", "1-to-2"] {
            assert_eq!(find_pair(&results, "idle", other)["effect"], 0.0, "{flags:?} {other}");
        }
        assert!(find_pair(&results, "1-to-2", "erase-2")["effect"].as_f64().unwrap() < 0.0, "{flags:?}");
    }
}

#[test]
fn distinguishes_untested_pair_from_pair_without_effect() {
    let (directory, mir) = (mock_passes::create_test_directory(), format_sample_functions());
    let complete = run_explore_json(&directory, &[MOCK_PASSES_FLAG], &mir);
    let pair = find_pair(&complete, "erase-2", "1-to-3");
    assert_eq!(json!([pair["compared"], pair["enables"], pair["blocks"], pair["effect"]]), json!([3, 0, 0, 0.0]));

    let first_order = run_explore_json(&directory, &["--compare=erase-2,1-to-2"], &format_function("f", &[1]));
    assert_eq!(find_pair(&first_order, "erase-2", "1-to-2")["effect"], Value::Null);

    let flags = ["--compare=erase-2,1-to-3", "--html", &directory.get_path("report.html")];
    let partial = run_explore_json(&directory, &flags, &format_function("f", &[1, 2]));
    let pair = find_pair(&partial, "erase-2", "1-to-3");
    assert_eq!(json!([pair["compared"], pair["effect"]]), json!([0, null]));
    assert_eq!(directory.read_file("report.html").matches(">?</td>").count(), 4);
}

#[test]
fn says_small_range_has_little_effect() {
    let mir = format_function("f", &[[0; 200].as_slice(), &[1]].concat());
    run_explore(&mock_passes::create_test_directory(), &["-passes=erase-2,1-to-2"], &mir)
        .assert_output(0, &["Order has little effect: from 202 to 203 instructions"]);
}

#[test]
fn reports_register_usage() {
    let results = run_explore_json(&TestDirectory::new(), &["-passes=machine-cse,si-fold-cndmask"], ORDERING_MIR);
    assert_eq!(results["functions"][0]["best_usage"], json!({"vgprs": 2, "sgprs": 1, "occupancy": 16}));
}

#[test]
fn reorders_passes_of_llc_ssa_beside_other_items() {
    let count_items = |passes: &str| {
        let results = run_explore_json(&TestDirectory::new(), &["-passes", passes, "--max-orders=5"], ORDERING_MIR);
        results["passes"].as_array().unwrap().len()
    };
    assert_eq!(["llc-ssa", "llc-ssa,peepholes", "function(llc-ssa),peepholes"].map(count_items), [10, 11, 2]);
}

#[test]
fn rejects_global_isel_for_mir_input() {
    run_explore(&TestDirectory::new(), &["-passes=llc-ssa", "--global-isel"], ORDERING_MIR)
        .assert_output(1, &["--global-isel applies only to .ll and .bc input"]);
}

#[test]
fn runs_peepholes_after_use_before_def_is_erased() {
    let mir = "
name: f
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0
    %dead:vgpr_32 = V_NOT_B32_e32 %0:vgpr_32, implicit $exec
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_LSHLREV_B32_e64 1, %0, implicit $exec
    %2:vgpr_32 = V_LSHLREV_B32_e64 2, %1, implicit $exec
    S_ENDPGM 0, implicit %2
";
    let flags = ["--compare=dead-mi-elimination", "--compare=dead-mi-elimination,peepholes"];
    let results = run_explore_json(&TestDirectory::new(), &flags, mir);
    assert_eq!(collect_order_costs(&results), [("dead-mi-elimination,peepholes", 2), ("dead-mi-elimination", 3)]);
}
