//! Parsing a check file into a list of checks.

use super::directive::{CheckKind, Directive};
use super::error::SyntaxError;
use super::options::Options;
use super::pattern::{MatchExtent, Pattern, PatternPool};
use super::variables::VariableValues;
use super::{scanner, typos};

/// A directive with its parsed pattern.
#[derive(Debug)]
pub struct Check<'a> {
    pub directive: Directive<'a>,
    pub pattern: Pattern,
    /// With `--match-full-bodies`, true if the check must match the first line of a function body.
    pub is_first_in_body: bool,
    /// With `--match-full-bodies`, true if the check must match the last line of a function body.
    pub is_last_in_body: bool,
}

impl Check<'_> {
    pub fn is_label(&self) -> bool {
        self.directive.kind == CheckKind::Label
    }
}

/// A parsed check file.
#[derive(Debug)]
pub struct Checks<'a> {
    pub(super) options: &'a Options,
    pub(super) patterns: PatternPool,
    definitions: Vec<Pattern>,
    pub(super) implicit_not_checks: Vec<Check<'a>>,
    pub(super) checks: Vec<Check<'a>>,
}

impl<'a> Checks<'a> {
    /// Parses the directives of `text` that have one of the prefixes in `options`.
    pub fn parse(text: &'a str, options: &'a Options) -> Result<Self, SyntaxError> {
        let patterns = PatternPool::new(options);
        let mut parsed =
            Self { options, patterns, definitions: Vec::new(), implicit_not_checks: Vec::new(), checks: Vec::new() };
        for definition in &options.definitions {
            let pattern = parsed.patterns.parse_cmdline_definition(definition);
            parsed.definitions.push(pattern.map_err(|cause| SyntaxError::new(0, format!("-D{definition}: {cause}")))?);
        }
        parsed.define_cmdline_variables().map_err(|cause| SyntaxError::new(0, format!("-D: {cause}")))?;
        for pattern in &options.implicit_check_not {
            let name = "--implicit-check-not";
            let directive = Directive { line: 0, prefix: "", name, kind: CheckKind::Not, is_literal: false, pattern };
            let check = parsed.parse_check(directive, MatchExtent::Substring)?;
            parsed.implicit_not_checks.push(check);
        }
        let mut directives = scanner::find_directives(text, options)?;
        typos::check_non_directive_lines(text, &options.get_check_prefixes(), &directives)?;
        if options.match_full_bodies {
            directives.drain(..directives.iter().take_while(|directive| is_mention(directive, text)).count());
        }
        parsed.check_prefixes_used(&directives)?;
        parsed.checks.reserve(directives.len());
        let is_ir_file = text.trim_start_matches('\u{feff}').starts_with(';');
        for group in directives.chunk_by(continues_generated_checks) {
            let is_assembly = !group[0].pattern.starts_with(" name: ");
            let is_generated = options.match_full_bodies
                && group.len() > 1
                && is_function_label(&group[0])
                && (is_ir_file || !is_assembly);
            for (index, directive) in group.iter().enumerate() {
                // llc prints `fixedStack: []` if there are no fixed stack objects, so this check is not a full line.
                let is_in_body = is_generated && directive.pattern.trim() != "fixedStack:";
                let extent = match directive.kind {
                    // The label of a function in assembly is followed by a comment.
                    CheckKind::Label if is_in_body && is_assembly => MatchExtent::Substring,
                    _ if is_in_body && is_assembly => MatchExtent::FullLine,
                    _ if is_in_body => MatchExtent::GeneratedLine,
                    kind if options.match_full_lines && kind != CheckKind::Not => MatchExtent::FullLine,
                    _ => MatchExtent::Substring,
                };
                let check = parsed.parse_check(*directive, extent)?;
                let is_first_in_body = is_in_body && directive.kind == CheckKind::Plain;
                parsed.checks.push(Check {
                    is_first_in_body,
                    is_last_in_body: is_in_body && index + 1 == group.len(),
                    ..check
                });
            }
        }
        match directives.iter().find(|directive| !matches!(directive.kind, CheckKind::Not | CheckKind::Dag)) {
            Some(Directive { kind: CheckKind::Next | CheckKind::Same | CheckKind::Empty, line, name, .. }) => {
                Err(SyntaxError::new(*line, format!("{name}: requires a preceding check")))
            }
            _ => Ok(parsed),
        }
    }

    fn parse_check(&mut self, directive: Directive<'a>, extent: MatchExtent) -> Result<Check<'a>, SyntaxError> {
        let make_error = |cause: &str| SyntaxError::new(directive.line, format!("{}: {cause}", directive.name));
        let pattern =
            self.patterns.parse_pattern(&directive, extent, self.options).map_err(|cause| make_error(&cause))?;
        if directive.kind == CheckKind::Label && self.patterns.has_variables(&pattern) {
            return Err(make_error("a label cannot define or use a variable"));
        }
        Ok(Check { directive, pattern, is_first_in_body: false, is_last_in_body: false })
    }

    fn check_prefixes_used(&self, directives: &[Directive]) -> Result<(), SyntaxError> {
        let options = self.options;
        let is_implicit_only = !options.implicit_check_not.is_empty() && options.check_prefixes.is_empty();
        if is_implicit_only || (options.allow_unused_prefixes && !directives.is_empty()) {
            return Ok(());
        }
        match options
            .get_check_prefixes()
            .iter()
            .find(|prefix| directives.iter().all(|directive| directive.prefix != **prefix))
        {
            Some(unused) => Err(SyntaxError::new(0, format!("no check has the prefix `{unused}`"))),
            None => Ok(()),
        }
    }

    /// Evaluates the `-D` definitions and returns the initial variable values.
    pub(super) fn define_cmdline_variables(&self) -> Result<VariableValues<'_>, String> {
        let mut values = VariableValues::new(&self.patterns.variables);
        for definition in &self.definitions {
            self.patterns.assign_definition(definition, &mut values)?;
        }
        Ok(values)
    }
}

/// Returns true if `directive` has the form of the first check that `update-checks` generates for a function.
fn is_function_label(directive: &Directive) -> bool {
    directive.kind == CheckKind::Label
        && (directive.pattern.starts_with(" name: ") || directive.pattern.trim_end().ends_with(':'))
}

/// Returns true if `directive`, which no check precedes, requires one and is in the middle of a comment in `text`.
fn is_mention(directive: &Directive, text: &str) -> bool {
    let starts_comment = |line: &str| line.trim_start_matches([' ', '\t', ';', '#']).starts_with(directive.name);
    directive.kind == CheckKind::Next && !text.lines().nth(directive.line - 1).is_some_and(starts_comment)
}

fn continues_generated_checks(previous: &Directive, directive: &Directive) -> bool {
    directive.line == previous.line + 1
        && directive.prefix == previous.prefix
        && matches!(directive.kind, CheckKind::Plain | CheckKind::Next | CheckKind::Empty)
}
