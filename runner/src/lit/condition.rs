//! The conditions of `REQUIRES:`, `UNSUPPORTED:`, `XFAIL:` and `%if`.

use std::env::consts::{ARCH, OS};

use crate::filecheck::{Checks, MAX_NESTING_DEPTH, Options};

/// Returns true if `name`, in which `{{...}}` is a regular expression, matches one of `extra_features` or a feature of the
/// host. `asserts` is not among the latter, because it implies the debug output and statistics of such a build of LLVM.
fn is_available_feature(name: &str, extra_features: &[String]) -> Result<bool, String> {
    let os = if OS == "macos" { "darwin" } else { OS };
    let features = format!(
        "true\namdgpu-registered-target\nsystem-{os}\ntarget={ARCH}-unknown-{os}\n{}\n",
        extra_features.join("\n")
    );
    let (check, options) = (format!("CHECK: {name}"), Options { match_full_lines: true, ..Options::default() });
    let checks = Checks::parse(&check, &options).map_err(|error| error.message.replace("CHECK", name))?;
    Ok(checks.run(features.as_bytes()).is_empty())
}

/// Evaluates the comma-separated conditions in `list`. Returns the text and value of each.
pub fn evaluate_conditions<'a>(list: &'a str, extra_features: &'a [String]) -> Result<Vec<(&'a str, bool)>, String> {
    let mut parser = Parser { rest: list, extra_features };
    let mut conditions = Vec::new();
    while !parser.rest.trim().is_empty() {
        let start = parser.rest;
        let value = parser.consume_token("*") || parser.parse_or(0)?;
        conditions.push((start[..start.len() - parser.rest.len()].trim(), value));
        if !parser.consume_token(",") && !parser.rest.is_empty() {
            return Err(format!("unexpected `{}` in a condition", parser.rest));
        }
    }
    Ok(conditions)
}

struct Parser<'a> {
    rest: &'a str,
    extra_features: &'a [String],
}

impl Parser<'_> {
    fn consume_token(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn parse_or(&mut self, depth: usize) -> Result<bool, String> {
        let mut value = self.parse_and(depth)?;
        while self.consume_token("||") {
            value |= self.parse_and(depth)?;
        }
        Ok(value)
    }

    fn parse_and(&mut self, depth: usize) -> Result<bool, String> {
        let mut value = self.parse_not(depth)?;
        while self.consume_token("&&") {
            value &= self.parse_not(depth)?;
        }
        Ok(value)
    }

    fn parse_not(&mut self, depth: usize) -> Result<bool, String> {
        if depth > MAX_NESTING_DEPTH {
            return Err(format!("a condition is nested more than {MAX_NESTING_DEPTH} levels deep"));
        }
        if self.consume_token("!") {
            return Ok(!self.parse_not(depth + 1)?);
        }
        if self.consume_token("(") {
            let value = self.parse_or(depth + 1)?;
            return if self.consume_token(")") {
                Ok(value)
            } else {
                Err("`(` has no matching `)` in a condition".into())
            };
        }
        let start = self.rest;
        loop {
            self.rest = self.rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-+=._".contains(c));
            match self.rest.strip_prefix("{{").and_then(|rest| rest.split_once("}}")) {
                Some((_, rest)) => self.rest = rest,
                None => break,
            }
        }
        match &start[..start.len() - self.rest.len()] {
            "" => Err(format!("expected a feature name at `{start}`")),
            name => is_available_feature(name, self.extra_features),
        }
    }
}
