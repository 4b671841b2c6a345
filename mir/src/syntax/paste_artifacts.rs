//! Diagnoses text that was pasted from a debug dump, an issue or an email.

/// The prefixes of lines that occur only in debug dumps.
const DUMP_MARKERS: [&str; 7] = [
    "# *** IR Dump ",
    "; *** IR Dump ",
    "*** IR Dump ",
    "# Machine code for function ",
    "# End machine code for function ",
    "Function Live Ins:",
    "Frame Objects:",
];

const INDENTED_MARKER_MESSAGE: &str =
    "the text is indented, but '---' and '...' must start their lines; remove the indentation";

/// Returns a replacement message for a syntax error in `line` of `document`, if pasting caused the error.
pub(super) fn explain_syntax_error(document: &str, line: &str) -> Option<&'static str> {
    let content = line.trim_start();
    let has_marker = |line: &str| DUMP_MARKERS.iter().any(|marker| line.trim_start().starts_with(marker));
    let has_body = || document.lines().any(|line| line.trim_start().starts_with("body:"));
    if content.contains("<regmask ") || document.lines().any(has_marker) && (has_marker(line) || !has_body()) {
        Some("this is a debug dump, as from -print-after, not a MIR file; 'llc -stop-after=PASS' writes MIR")
    } else if is_indented_marker(line) {
        Some(INDENTED_MARKER_MESSAGE)
    } else if line.contains("\x1b[") {
        Some("the line has ANSI color codes from a terminal; remove them")
    } else if content.starts_with("```") {
        Some("this is a Markdown code fence; delete it")
    } else if line[..line.len() - content.len()].contains('\u{a0}') {
        Some("the line is indented with no-break spaces (U+00A0); replace them with spaces")
    } else {
        None
    }
}

fn is_indented_marker(line: &str) -> bool {
    line.starts_with(char::is_whitespace) && matches!(line.split_whitespace().next(), Some("---" | "..."))
}

/// Returns the offset of an indented `---` in the IR text `module`, and an error message. The module is not parsed, so
/// it would otherwise absorb the functions that follow.
pub(super) fn find_indented_document(module: &str) -> Option<(usize, &'static str)> {
    let is_marker = |&offset: &usize| {
        let before = module[..offset].trim_end_matches([' ', '\t']);
        before.ends_with('\n') && module[offset + 3..].starts_with(char::is_whitespace)
    };
    memchr::memmem::find_iter(module.as_bytes(), "---").find(is_marker).map(|offset| (offset, INDENTED_MARKER_MESSAGE))
}
