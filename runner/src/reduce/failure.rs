//! Classifies the failure of a runner process by its messages, so that a reduction keeps the same kind.

use itertools::Itertools;

/// The text that identifies the cause in the output of a failed llc, most specific first.
const LLC_CAUSE_MARKERS: [&str; 6] =
    ["*** Bad machine code", "Assertion", "UNREACHABLE", "LLVM ERROR", "error:", "' on function '"];

/// Replaces the function names, registers and numbers in `message`, which change during a reduction.
fn mask_variable_parts(message: &str) -> String {
    let (message, _) =
        message.split_once(" on function ").or(message.split_once(" in function ")).unwrap_or((message, ""));
    let is_variable = |token: &str| {
        let token = token.trim_start_matches(['(', '\'']);
        token.starts_with(|first: char| first.is_ascii_digit() || "%$@<".contains(first)) || token.starts_with("bb.")
    };
    message.split_whitespace().map(|token| if is_variable(token) { "_" } else { token }).join(" ")
}

/// Returns a description of each failure in `stderr`, in order.
pub(super) fn list_failures(stderr: &str) -> Vec<String> {
    let (mut failures, mut lines) = (Vec::new(), stderr.lines());
    while let Some(line) = lines.next() {
        if let Some((_, location)) = line.split_once("panicked at ") {
            failures.push(format!("a panic at {}", location.trim_end_matches(':')));
        } else if let Some(message) = line.strip_prefix("error: ") {
            // The remaining lines are llc's own output.
            let llc_lines = if message.contains(" failed (") { lines.by_ref().collect_vec() } else { Vec::new() };
            let find_cause = |marker| llc_lines.iter().find(|line| line.contains(marker));
            let cause = LLC_CAUSE_MARKERS.into_iter().find_map(find_cause);
            failures.push([message].into_iter().chain(cause.copied()).map(mask_variable_parts).join(" "));
        }
    }
    failures
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinguishes_causes_but_not_names() {
        let llc_error = "error: in the step llc:a: llc failed (signal: 6 (SIGABRT)):\n";
        let messages = [
            ["error: after a: semantic mismatch in function 'f'", "error: after a: semantic mismatch in function 'g'"]
                .map(String::from),
            [
                "error: after b: semantic mismatch in function 'f'",
                "warning: x\nerror: after b: semantic mismatch in function 'g'",
            ]
            .map(String::from),
            ["%1 is used in bb.1", "%name is used in bb.20"].map(|text| format!("error: after a: {text}")),
            ["0", "9"].map(|text| {
                format!("{llc_error}*** Bad machine code: Using an undefined register ***\n- operand {text}")
            }),
            ["0", "9"]
                .map(|text| format!("{llc_error}*** Bad machine code: Illegal instruction ***\n- operand {text}")),
            ["f", "g"]
                .map(|name| format!("{llc_error}2. Running pass 'Manager'\n3. Running pass 'A' on function '@{name}'")),
            ["f", "g"]
                .map(|name| format!("{llc_error}2. Running pass 'Manager'\n3. Running pass 'B' on function '@{name}'")),
            ["1", "2"].map(|id| format!("thread 'main' ({id}) panicked at a.rs:1:1:\nindex {id}")),
            ["1", "2"].map(|id| format!("thread 'main' ({id}) panicked at a.rs:2:1:\nindex {id}")),
        ];
        let failures = messages.map(|pair| pair.map(|stderr| list_failures(&stderr)));
        assert!(failures.iter().all(|[first, second]| first.len() == 1 && first == second), "{failures:#?}");
        assert!(failures.iter().all_unique(), "{failures:#?}");
    }
}
