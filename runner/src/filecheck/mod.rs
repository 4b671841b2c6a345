//! FileCheck's language: parse a check file once, then run it on an input.
//!
//! ```
//! use runner::filecheck::{Checks, Options};
//!
//! let options = Options::default();
//! let checks = Checks::parse("CHECK: [[R:%[0-9]+]] = COPY\nCHECK-NEXT: use [[R]]", &options).unwrap();
//! assert!(checks.run(b"%7 = COPY $vgpr0\nuse %7\n").is_empty());
//! assert_eq!(checks.run(b"%7 = COPY $vgpr0\nuse %8\n")[0].line, 2);
//! ```

mod directive;
mod input;
mod matcher;
mod note;
mod numeric;
mod options;
mod pattern;
mod regex;
mod report;
mod search;
mod typos;
mod variables;

use std::fmt;

pub(crate) use directive::leading_prefix;
use directive::{Directive, Kind};
pub(crate) use note::Note;
pub use options::Options;
use pattern::{Extent, Pattern, Patterns};
pub(crate) use regex::Regex;
pub use report::{Failure, render};
use variables::Values;

/// How deep the parentheses of a regular or numeric expression may go.
const MAX_NESTING: usize = 64;

/// A fault in a check file or in the options.
#[derive(Debug)]
pub struct SyntaxError {
    /// Counted from 1; zero if no one line is at fault.
    pub line: usize,
    /// What is wrong.
    pub message: String,
}

impl SyntaxError {
    fn new(line: usize, message: String) -> Self {
        Self { line, message }
    }

    /// The error with the name of its file.
    pub fn in_file(&self, file: impl fmt::Display) -> anyhow::Error {
        match self.line {
            0 => anyhow::anyhow!("{file}: {}", self.message),
            line => anyhow::anyhow!("{file}:{line}: {}", self.message),
        }
    }
}

#[derive(Debug)]
struct Check<'a> {
    directive: Directive<'a>,
    pattern: Pattern,
    /// With `--match-full-bodies`: whether it has to match the first line of a function's body, and the last.
    opens_body: bool,
    closes_body: bool,
}

impl Check<'_> {
    fn is_label(&self) -> bool {
        self.directive.kind == Kind::Label
    }
}

/// A parsed check file.
#[derive(Debug)]
pub struct Checks<'a> {
    options: &'a Options,
    patterns: Patterns,
    definitions: Vec<Pattern>,
    implicit_nots: Vec<Check<'a>>,
    checks: Vec<Check<'a>>,
}

impl<'a> Checks<'a> {
    /// Parses the directives of `text` that have one of the prefixes in `options`.
    pub fn parse(text: &'a str, options: &'a Options) -> Result<Self, SyntaxError> {
        let patterns = Patterns::new(options);
        let mut this =
            Self { options, patterns, definitions: Vec::new(), implicit_nots: Vec::new(), checks: Vec::new() };
        for definition in &options.definitions {
            let pattern = this.patterns.parse_definition(definition);
            this.definitions.push(pattern.map_err(|cause| SyntaxError::new(0, format!("-D{definition}: {cause}")))?);
        }
        this.initial_values().map_err(|cause| SyntaxError::new(0, format!("-D: {cause}")))?;
        for pattern in &options.implicit_check_not {
            let name = "--implicit-check-not";
            let directive = Directive { line: 0, prefix: "", name, kind: Kind::Not, literal: false, pattern };
            let check = this.parse_check(directive, Extent::Anywhere)?;
            this.implicit_nots.push(check);
        }
        let directives = directive::scan(text, options)?;
        typos::check_other_lines(text, &options.prefixes(), &directives)?;
        this.require_prefixes(&directives)?;
        this.checks.reserve(directives.len());
        for run in directives.chunk_by(continues_generated_checks) {
            let generated = options.match_full_bodies && run.len() > 1 && is_function_label(&run[0]);
            for (index, directive) in run.iter().enumerate() {
                // `fixedStack:` is followed by ` []` if there is none.
                let in_body = generated && directive.pattern.trim() != "fixedStack:";
                let extent = match directive.kind {
                    _ if in_body => Extent::GeneratedLine,
                    kind if options.match_full_lines && kind != Kind::Not => Extent::Line,
                    _ => Extent::Anywhere,
                };
                let check = this.parse_check(*directive, extent)?;
                let opens_body = in_body && directive.kind == Kind::Plain;
                this.checks.push(Check { opens_body, closes_body: in_body && index + 1 == run.len(), ..check });
            }
        }
        match directives.iter().find(|directive| !matches!(directive.kind, Kind::Not | Kind::Dag)) {
            Some(Directive { kind: Kind::Next | Kind::Same | Kind::Empty, line, name, .. }) => {
                Err(SyntaxError::new(*line, format!("{name}: needs an earlier check to follow")))
            }
            _ => Ok(this),
        }
    }

    /// Matches the checks against `input`, which passes if there is no failure.
    pub fn run(&self, input: &[u8]) -> Vec<Failure> {
        let input = input::Input::new(input, self.options);
        let values = self.initial_values().expect("`parse` has evaluated the definitions");
        matcher::Matcher::new(self, &input, values).run()
    }

    fn parse_check(&mut self, directive: Directive<'a>, extent: Extent) -> Result<Check<'a>, SyntaxError> {
        let fault = |cause: &str| SyntaxError::new(directive.line, format!("{}: {cause}", directive.name));
        let pattern = self.patterns.parse(&directive, extent, self.options).map_err(|cause| fault(&cause))?;
        if directive.kind == Kind::Label && self.patterns.has_variables(&pattern) {
            return Err(fault("a label cannot define or use a variable"));
        }
        Ok(Check { directive, pattern, opens_body: false, closes_body: false })
    }

    fn require_prefixes(&self, directives: &[Directive]) -> Result<(), SyntaxError> {
        let options = self.options;
        let implicit_only = !options.implicit_check_not.is_empty() && options.check_prefixes.is_empty();
        if implicit_only || (options.allow_unused_prefixes && !directives.is_empty()) {
            return Ok(());
        }
        match options.prefixes().iter().find(|prefix| directives.iter().all(|directive| directive.prefix != **prefix)) {
            Some(unused) => Err(SyntaxError::new(0, format!("no check has the prefix `{unused}`"))),
            None => Ok(()),
        }
    }

    /// The values that `-D` gives.
    fn initial_values(&self) -> Result<Values<'_>, String> {
        let mut values = Values::new(&self.patterns.names);
        for definition in &self.definitions {
            self.patterns.assign(definition, &mut values)?;
        }
        Ok(values)
    }
}

/// Whether `directive` is the first of the checks that `update-checks` writes for a function.
fn is_function_label(directive: &Directive) -> bool {
    directive.kind == Kind::Label && directive.pattern.starts_with(" name: ")
}

fn continues_generated_checks(above: &Directive, directive: &Directive) -> bool {
    directive.line == above.line + 1
        && directive.prefix == above.prefix
        && matches!(directive.kind, Kind::Plain | Kind::Next)
}
