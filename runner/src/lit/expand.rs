//! The substitutions that apply to the text of a line before it is parsed: `%(line)`, `%if` and those of `DEFINE:`.

use super::condition::evaluate_conditions;
use crate::filecheck::MAX_NESTING_DEPTH;

/// The maximum length of an expanded RUN line. Each definition can multiply the length.
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// Replaces `%(line)`, `%(line+N)` and `%(line-N)` in `text`, which is on line `line`.
pub fn expand_line_numbers(text: &str, line: usize) -> String {
    let expand_reference = |rest: &str| {
        let (offset, after) = rest.split_once(')')?;
        let offset = offset.replace(' ', "");
        let offset: isize =
            if offset.is_empty() { 0 } else { offset.starts_with(['+', '-']).then(|| offset.parse().ok())?? };
        Some(format!("{}{after}", offset.checked_add_unsigned(line)?))
    };
    let mut parts = text.split("%(line");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |expanded, rest| expanded + &expand_reference(rest).unwrap_or_else(|| format!("%(line{rest}")))
}

/// The substitutions that a test has defined so far, oldest first.
#[derive(Default)]
pub struct Definitions(Vec<(String, String)>);

impl Definitions {
    /// Applies `text`, the `%{name} = value` of a `DEFINE:` line if `is_new`, and otherwise of a `REDEFINE:` line.
    pub fn apply_directive(&mut self, text: &str, is_new: bool) -> Result<(), String> {
        let is_identifier = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte))
        };
        let (name, value) = (text.split_once('=').map(|(name, value)| (name.trim(), value.trim().to_owned())))
            .filter(|(name, _)| {
                name.strip_prefix("%{").and_then(|rest| rest.strip_suffix('}')).is_some_and(is_identifier)
            })
            .ok_or("expected `%{name} = value`")?;
        match self.0.iter_mut().find(|definition| definition.0 == name) {
            None if is_new => self.0.push((name.to_owned(), value)),
            Some(definition) if !is_new => definition.1 = value,
            None => return Err(format!("{name} has no DEFINE: line")),
            Some(_) => return Err(format!("{name} is already defined; use REDEFINE:")),
        }
        Ok(())
    }

    /// Expands `%if`, and then each definition once, newest first. A value can therefore use only older definitions.
    pub fn expand_command(&self, text: &str, extra_features: &[String]) -> Result<String, String> {
        let mut expanded = expand_conditionals(&mut { text }, 0, extra_features)?;
        for (name, value) in self.0.iter().rev() {
            if expanded.len() + expanded.matches(name).count().saturating_mul(value.len()) > MAX_EXPANDED_BYTES {
                return Err(format!("expands to more than {MAX_EXPANDED_BYTES} bytes"));
            }
            expanded = expanded.split("%%").map(|part| part.replace(name, value)).collect::<Vec<_>>().join("%%");
        }
        Ok(expanded.trim().to_owned())
    }
}

/// Expands each `%if CONDITION %{...%} %else %{...%}` in `rest`. If `depth` is not 0, stops after the closing `%}`.
fn expand_conditionals(rest: &mut &str, depth: usize, extra_features: &[String]) -> Result<String, String> {
    if depth > MAX_NESTING_DEPTH {
        return Err(format!("%if is nested more than {MAX_NESTING_DEPTH} levels deep"));
    }
    let mut expanded = String::new();
    while let Some((before, after)) = rest.split_once('%') {
        expanded += before;
        if depth > 0
            && let Some(after) = after.strip_prefix('}')
        {
            *rest = after;
            return Ok(expanded);
        } else if let Some(after) = after.strip_prefix("if ") {
            let condition;
            (condition, *rest) = after.split_once("%{").ok_or("%if has no `%{`")?;
            let [(_, is_true)] = evaluate_conditions(condition, extra_features)?[..] else {
                return Err("%if expects one condition".into());
            };
            let (true_text, mut false_text) = (expand_conditionals(rest, depth + 1, extra_features)?, String::new());
            if let Some(after) = rest.trim_start().strip_prefix("%else") {
                *rest = after.trim_start().strip_prefix("%{").ok_or("%else has no `%{`")?;
                false_text = expand_conditionals(rest, depth + 1, extra_features)?;
            }
            expanded += if is_true { &true_text } else { &false_text };
        } else {
            expanded += if after.starts_with('%') { "%%" } else { "%" };
            *rest = after.strip_prefix('%').unwrap_or(after);
        }
    }
    if depth == 0 { Ok(expanded + *rest) } else { Err("`%{` has no matching `%}`".into()) }
}
