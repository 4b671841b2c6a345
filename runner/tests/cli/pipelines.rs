//! The syntax and validation of `-passes=`, and `-opt-bisect-limit`.

use pretty_assertions::assert_eq;

use crate::mock_passes::{self, format_function, parse_nop_operands};
use crate::support::{CommandResult, TestDirectory};

fn run_pipeline(directory: &TestDirectory, flags: &[&str], mir: &str) -> CommandResult {
    directory.run_command(&[&["-mcpu=gfx900"], flags].concat(), mir)
}

#[test]
fn runs_steps_in_order_and_to_fixpoint() {
    for (passes, expected_nops) in [
        ("none", &[0, 1, 2][..]),
        ("erase-2,1-to-2,0-to-1", &[1, 2]),
        ("erase-2,1-to-2,erase-2", &[0]),
        ("function(0-to-1, 1-to-2), none, erase-2", &[]),
        ("fixpoint(erase-2,1-to-2,0-to-1)", &[]),
        ("fixpoint(fixpoint(erase-2,1-to-2)),0-to-1", &[1]),
        // These passes never converge, so the iteration limit ends the loop.
        ("fixpoint(0-to-1,1-to-0)", &[0, 0, 2]),
    ] {
        let result = run_pipeline(
            &mock_passes::create_test_directory(),
            &[&format!("-passes={passes}")],
            &format_function("f", &[0, 1, 2]),
        );
        assert_eq!(
            (result.status, parse_nop_operands(&result.stdout)),
            (0, expected_nops.to_vec()),
            "{passes}: {}",
            result.stderr
        );
    }
}

#[test]
fn expands_named_pipeline() {
    let (directory, mir) = (TestDirectory::new(), include_str!("../../../mir-tests/examples/ordering.mir"));
    let get_output = |passes: &str| directory.run_command(&["-passes", passes], mir).stdout;
    let peepholes = directory.registry.pipelines().iter().find(|pipeline| pipeline.name == "peepholes").unwrap();
    assert_eq!(get_output("peepholes"), get_output(peepholes.passes));
    assert_ne!(get_output("peepholes"), get_output("none"));
}

#[test]
fn rejects_malformed_pipeline() {
    let deeply_nested = format!("{}none{}", "fixpoint(".repeat(5000), ")".repeat(5000));
    for (passes, message) in [
        ("machine-cze", "did you mean 'machine-cse'"),
        ("fixpoint(machine-cse", "'fixpoint(' is not closed"),
        ("machine-cse)", "unexpected ')'"),
        ("machine-cse,,none", "empty pass name"),
        ("llc:", "names no pass of llc"),
        ("llc:a -o=b", "names no pass of llc"),
        (&deeply_nested, "nested more than 16 deep"),
    ] {
        run_pipeline(&TestDirectory::new(), &["-passes", passes], "").assert_output(1, &[message]);
    }
}

#[test]
fn rejects_invalid_pass_order_with_reason() {
    let not_ssa_message =
        "machine-cse needs MIR in SSA form, but it comes after llc:phi-node-elimination, which does not keep";
    for (passes, reason) in [
        ("llc:phi-node-elimination,machine-cse", not_ssa_message),
        ("fixpoint(machine-cse,llc:phi-node-elimination)", not_ssa_message),
        ("si-fold-operands,legalize-abs-sat", "needs generic MIR, but after si-fold-operands there are selected"),
        ("llc:machine-cp,machine-cse", "after llc:machine-cp there are allocated registers"),
    ] {
        run_pipeline(&TestDirectory::new(), &["-passes", passes], "").assert_output(1, &["impossible order", reason]);
    }
}

#[test]
fn rejects_early_folding_only_with_illegal_copies() {
    let (directory, flags) = (TestDirectory::new(), ["-passes=si-fold-operands,si-fix-sgpr-copies"]);
    run_pipeline(&directory, &flags, include_str!("../../../mir-tests/examples/fix-sgpr-copies.mir"))
        .assert_output(1, &["impossible order for 'xnor'", "it comes before si-fix-sgpr-copies"]);
    run_pipeline(&directory, &flags, &format_function("f", &[])).assert_output(0, &[]);
}

#[test]
fn counts_bisect_limit_across_passes_and_functions() {
    let mir = format_function("f", &[1, 1]) + &format_function("g", &[2]);
    for (limit, expected_nops, message) in [
        ("0", &[1, 1, 2][..], "no rewrite was made; the limit is reached"),
        ("1", &[2, 1, 2], "rewrite 1 is 1-to-2 - nop, in 'f'; the limit is reached"),
        ("3", &[2, 2], "rewrite 3 is erase-2 - nop, in 'f'"),
        ("-1", &[], "rewrite 5 is erase-2 - nop, in 'g'; there are no more"),
    ] {
        let result = run_pipeline(
            &mock_passes::create_test_directory(),
            &["-passes=1-to-2,erase-2", "-opt-bisect-limit", limit],
            &mir,
        );
        result.assert_output(0, &[message]);
        assert_eq!(parse_nop_operands(&result.stdout), expected_nops);
    }
}

#[test]
fn exempts_required_rewrites_from_bisect_limit() {
    let flags = ["-passes=si-fix-sgpr-copies", "-opt-bisect-limit=0"];
    let mir = include_str!("../../../mir-tests/examples/fix-sgpr-copies.mir");
    run_pipeline(&TestDirectory::new(), &flags, mir).assert_output(0, &["V_XOR_B32"]);
}

#[cfg(unix)]
mod llc_steps {
    use super::{assert_eq, *};

    fn create_llc_directory() -> TestDirectory {
        let directory = mock_passes::create_test_directory();
        directory.write_file("sink.sh", "sed 's/S_NOP 1/S_NOP 2/'");
        directory.write_file("finalize-isel.sh", "sed 's/S_NOP 0/S_NOP 7/'");
        directory
    }

    fn run_with_mock_llc(directory: &TestDirectory, flags: &[&str]) -> CommandResult {
        run_pipeline(
            directory,
            &[&[&*directory.install_mock_pipeline()], flags].concat(),
            &format_function("f", &[0, 1]),
        )
    }

    #[test]
    fn runs_adjacent_llc_steps_in_one_process() {
        let directory = create_llc_directory();
        let result = run_with_mock_llc(&directory, &["-passes=llc:other,llc:sink,erase-2,0-to-1,llc:sink"]);
        assert_eq!(parse_nop_operands(&result.stdout), [2], "{}", result.stderr);
        let format_call = |passes| format!("-mtriple=amdgcn -mcpu=gfx900 -mattr= -x=mir -o=- -run-pass={passes}\n");
        assert_eq!(directory.read_file("calls"), format_call("other,sink") + &format_call("sink"));
    }

    #[test]
    fn reports_unavailable_opcode_only_if_created_by_llc() {
        let directory = create_llc_directory();
        directory.write_file("newer.sh", "sed 's/S_NOP 1/S_CLAUSE 1/'");
        let arguments = [&*directory.install_mock_pipeline(), "-passes=llc:newer", "-verify-machineinstrs"];
        run_with_mock_llc(&directory, &arguments[1..])
            .assert_output(1, &["llc:newer created S_CLAUSE in 'f', but gfx900 has no such"]);
        let input = format_function("f", &[0, 1]).replace("S_NOP 0", "S_CLAUSE 0");
        run_pipeline(&directory, &arguments, &input).assert_output(0, &[]);
    }

    #[test]
    fn repeats_llc_steps_in_fixpoint() {
        let result = run_with_mock_llc(&create_llc_directory(), &["-passes=fixpoint(erase-2,llc:sink,0-to-1)"]);
        assert_eq!((result.status, parse_nop_operands(&result.stdout)), (0, vec![]), "{}", result.stderr);
    }

    #[test]
    fn counts_optional_llc_step_as_one_rewrite() {
        for (limit, expected_nops, message) in [
            ("0", &[7, 1][..], "no rewrite was made"),
            ("1", &[7, 2], "rewrite 1 is all of llc:sink"),
            ("2", &[7], "rewrite 2 is erase-2"),
        ] {
            let result = run_with_mock_llc(
                &create_llc_directory(),
                &["-passes=llc:sink,erase-2,llc:finalize-isel", "-opt-bisect-limit", limit],
            );
            result.assert_output(0, &[message]);
            assert_eq!(parse_nop_operands(&result.stdout), expected_nops);
        }
    }

    #[test]
    fn attributes_errors_to_llc_step() {
        let directory = create_llc_directory();
        for (script, message) in [
            ("echo 'no such pass' >&2; exit 1", "failed (exit status: 1):\nno such pass"),
            ("sed 's/^name:.*/name: g/'", "function 'f' is missing from llc's output"),
            ("sed 's/e32 42/e32 43/'", "after llc:bad: semantic mismatch in function 'f'"),
        ] {
            directory.write_file("bad.sh", script);
            run_with_mock_llc(&directory, &["-passes=llc:bad", "-verify-semantics"])
                .assert_output(1, &["llc:bad", message]);
        }
    }
}
