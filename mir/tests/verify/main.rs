//! Tests that the verifier reports each kind of error, and accepts a similar valid function.

mod case;
mod table;

use std::io::Write;
use std::process::{Command, Stdio};

use mir::Diagnostic;
use mir::verify::{ErrorKind, verify_function};
use pretty_assertions::assert_eq;

use case::{Case, Validity};
use table::CASES;

#[test]
fn covers_every_error_kind() {
    let uncovered: Vec<_> =
        ErrorKind::NAMES.iter().filter(|&&name| CASES.iter().all(|case| case.kind_name != name)).collect();
    assert!(uncovered.is_empty(), "table.rs has no case for {uncovered:?}");
}

#[test]
fn rejects_invalid_functions() {
    for case in CASES {
        let errors = verify_function(&case.parse_function(Validity::Invalid));
        let actual: Vec<_> = errors.iter().map(|error| (error.kind.get_name(), error.kind.to_string())).collect();
        assert_eq!(actual, [(case.kind_name, case.message.to_owned())], "{}", case.body);
    }
}

#[test]
fn accepts_valid_functions() {
    for case in CASES {
        assert_eq!(verify_function(&case.parse_function(Validity::Valid)), [], "{}", case.body);
    }
}

#[test]
fn reports_errors_in_line_order() {
    // The verifier checks operands before liveness, so it finds these errors in the opposite order.
    let case = Case::new("", "S_NOP 0, implicit %0:vgpr_32; S_NOP $sgpr32", "").with_liveness();
    let errors = verify_function(&case.parse_function(Validity::Invalid));
    assert_eq!(errors[0].to_string(), "line 5: reading virtual register %0 without a def");
    assert_eq!(
        errors.into_iter().map(Diagnostic::from).collect::<Vec<_>>(),
        [
            Diagnostic::from_line(5, "reading virtual register %0 without a def"),
            Diagnostic::from_line(6, "operand 0 (simm16) of S_NOP must be an immediate"),
        ]
    );
}

#[test]
#[ignore = "requires llc-22"]
fn matches_llc_verifier() {
    let mut mismatches = Vec::new();
    for case in CASES.iter().filter(|case| case.properties.is_empty()) {
        for validity in [Validity::Valid, Validity::Invalid] {
            let mut llc = Command::new("llc-22")
                .args(["-mtriple=amdgcn", "-run-pass=none", "-x=mir", "-mcpu", &case.get_cpu(validity)])
                .env("LLVM_DISABLE_SYMBOLIZATION", "1")
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .expect("cannot start llc-22");
            llc.stdin.take().unwrap().write_all(case.format_function(validity).as_bytes()).unwrap();
            let output = llc.wait_with_output().unwrap();
            let is_match = match validity {
                Validity::Valid => output.status.success(),
                Validity::Invalid => String::from_utf8_lossy(&output.stderr).contains("Bad machine code"),
            };
            mismatches.extend((!is_match).then_some((validity, case.body)));
        }
    }
    assert_eq!(mismatches, []);
}
