//! Converting printed MIR to patterns that capture virtual registers in FileCheck variables.

use std::fmt::Write;

use rustc_hash::FxHashMap;

/// Abbreviations for variable names, keyed by opcode without the `G_` prefix.
const OPCODE_ABBREVIATIONS: [(&str, &str); 11] = [
    ("CONSTANT", "C"),
    ("EXTRACT_VECTOR_ELT", "EVEC"),
    ("FCONSTANT", "C"),
    ("GLOBAL_VALUE", "GV"),
    ("IMPLICIT_DEF", "DEF"),
    ("INSERT_VECTOR_ELT", "IVEC"),
    ("INTRINSIC", "INT"),
    ("INTRINSIC_W_SIDE_EFFECTS", "INT"),
    ("MERGE_VALUES", "MV"),
    ("SHUFFLE_VECTOR", "SHUF"),
    ("UNMERGE_VALUES", "UV"),
];

/// The length to which LLVM's script truncates the name of a `_PSEUDO` opcode.
const PSEUDO_STEM_LENGTH: usize = 7;

/// Converts each line of `body` to a pattern. The variable for a register is named after the opcode of its first def.
pub fn capture_registers(body: &str) -> String {
    let mut patterns = String::with_capacity(body.len() * 3 / 2);
    // The stem and serial number of each register's variable, and the number of variables with each stem.
    let mut names: FxHashMap<&str, (&str, usize)> = FxHashMap::default();
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    for line in body.lines() {
        let definition = match_vreg_def(line);
        let mut copied_length = 0;
        for start in memchr::memchr_iter(b'%', line.as_bytes()) {
            let Some(rest) = skip_register(&line[start..]) else { continue };
            let register = &line[start..line.len() - rest.len()];
            let defining = definition.filter(|(defs_length, _)| start < *defs_length);
            let defining = defining.filter(|_| !(names.contains_key(register) && should_reuse_variable(line)));
            if let Some((_, opcode)) = defining {
                names.entry(register).or_insert_with(|| {
                    let stem = mangle_opcode(opcode);
                    let count = counts.entry(stem).or_default();
                    *count += 1;
                    (stem, *count - 1)
                });
            }
            let Some(&(stem, serial)) = names.get(register) else { continue };
            push_escaped_literal(&mut patterns, &line[copied_length..start]);
            copied_length = start + register.len();
            // The underscore separates the serial number from a stem that ends in a digit: `S_MOV_B32_1`.
            patterns.extend(["[[", stem, if stem.ends_with(|c: char| c.is_ascii_digit()) { "_" } else { "" }]);
            if serial > 0 {
                let _ = write!(patterns, "{serial}");
            }
            patterns += if defining.is_some() { ":%[0-9]+]]" } else { "]]" };
        }
        push_escaped_literal(&mut patterns, &line[copied_length..]);
        patterns.push('\n');
    }
    patterns
}

/// Appends a pattern that matches `text` literally, escaping `[[` and `{{`.
pub fn push_escaped_literal(pattern: &mut String, mut text: &str) {
    while let Some(start) = memchr::memchr2(b'[', b'{', text.as_bytes()) {
        let (before, rest) = text.split_at(start);
        let (brackets, rest) = rest.split_at(rest.len() - rest.trim_start_matches(['[', '{']).len());
        *pattern += before;
        if brackets.contains("[[") || brackets.contains("{{") {
            *pattern += "{{";
            pattern.extend(brackets.chars().flat_map(|bracket| ['\\', bracket]));
            *pattern += "}}";
        } else {
            *pattern += brackets;
        }
        text = rest;
    }
    *pattern += text;
}

/// Returns true if a redefinition on `line` uses the register's existing variable instead of capturing it again. Older
/// versions of LLVM's script did not recognize defs on instructions with these flags, and existing tests reflect that.
fn should_reuse_variable(line: &str) -> bool {
    line.contains(" noconvergent ") || line.contains(" unpredictable ")
}

fn mangle_opcode(opcode: &str) -> &str {
    let stem = opcode.strip_prefix("G_").unwrap_or(opcode);
    let stem = if opcode.ends_with("_PSEUDO") { stem.get(..PSEUDO_STEM_LENGTH).unwrap_or(stem) } else { stem };
    OPCODE_ABBREVIATIONS.iter().find(|(long, _)| *long == stem).map_or(stem, |(_, short)| short)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// If `text` starts with a numbered virtual register, returns the text after it.
fn skip_register(text: &str) -> Option<&str> {
    let number = text.strip_prefix('%')?;
    let rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.len() < number.len() && !rest.starts_with(is_name_char)).then_some(rest)
}

/// If the defs on `line` are captured, returns the end offset of the def list and the opcode. As in LLVM's script, defs
/// are captured only if all are numbered virtual registers with no flag other than `dead` or `undef`.
fn match_vreg_def(line: &str) -> Option<(usize, &str)> {
    let mut rest = line.trim_start_matches(' ');
    loop {
        while let Some(after) = rest.strip_prefix("dead ").or_else(|| rest.strip_prefix("undef ")) {
            rest = after;
        }
        rest = skip_register(rest)?;
        for separator in ['.', ':'] {
            let is_lower = |c: char| is_name_char(c) && !c.is_ascii_uppercase();
            rest = rest.strip_prefix(separator).map_or(rest, |name| name.trim_start_matches(is_lower));
        }
        if let Some(low_level_type) = rest.strip_prefix('(') {
            rest = low_level_type.split_once(')')?.1;
        }
        match rest.strip_prefix(", ") {
            Some(more) => rest = more,
            None => break,
        }
    }
    // Any lowercase token is treated as an instruction flag, so that flags of later LLVM releases are skipped too.
    let token =
        rest.strip_prefix(" = ")?.split(' ').find(|token| !token.starts_with(|c: char| c.is_ascii_lowercase()))?;
    let opcode = token.split(|c| !is_name_char(c)).next()?;
    opcode.starts_with(|c: char| c.is_ascii_uppercase()).then_some((line.len() - rest.len(), opcode))
}
