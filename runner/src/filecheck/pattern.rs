//! Parsing a directive's pattern into a sequence of elements, and substituting variables in it.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::directive::{CheckKind, Directive};
use super::expression_format::ExpressionFormat;
use super::input::canonicalize_file;
use super::numeric::{Expression, NumericBlock};
use super::options::Options;
use super::regex::Regex;
use super::search::ResolvedElement;
use super::variables::{VariableId, VariableTable, VariableType, VariableValue, VariableValues, parse_variable};

/// A range of [`PatternPool::elements`].
pub type Pattern = Range<usize>;

#[derive(Debug)]
pub struct PatternElement {
    kind: ElementKind,
    /// The variable that captures the text matched by this element.
    pub defined_variable: Option<VariableId>,
}

#[derive(Debug)]
enum ElementKind {
    /// A range of [`PatternPool::literal_bytes`].
    Text(Range<usize>),
    /// An index into [`PatternPool::regexes`].
    Regex(usize),
    Variable(VariableId),
    /// The text matched by the element at this index in the same pattern.
    Backreference(usize),
    Number(Box<(Expression, ExpressionFormat)>),
}

/// The part of a line that a pattern must match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MatchExtent {
    Substring,
    FullLine,
    /// Like `FullLine`, but a leading `.1:` matches `bb.1:`. Generated checks truncate block labels in this way if the
    /// input function has a single block.
    GeneratedLine,
}

/// Storage for all patterns of a check file. Regular expressions are interned, because few of them are distinct.
#[derive(Debug, Default)]
pub struct PatternPool {
    pub variables: VariableTable,
    elements: Vec<PatternElement>,
    literal_bytes: Vec<u8>,
    regexes: Vec<Regex>,
    regex_by_source: FxHashMap<String, usize>,
    ignore_case: bool,
}

impl PatternPool {
    pub fn new(options: &Options) -> Self {
        Self { ignore_case: options.ignore_case, ..Self::default() }
    }

    pub fn get_elements(&self, pattern: &Pattern) -> &[PatternElement] {
        &self.elements[pattern.clone()]
    }

    /// Returns true if `pattern` uses a variable or defines a string variable, which FileCheck forbids in a label.
    pub fn has_variables(&self, pattern: &Pattern) -> bool {
        let is_fixed = |element: &PatternElement| matches!(element.kind, ElementKind::Text(_) | ElementKind::Regex(_));
        let is_string =
            |variable| matches!(self.variables.get_last_definition(variable), Some((VariableType::Text, _)));
        self.get_elements(pattern)
            .iter()
            .any(|element| element.defined_variable.is_some_and(is_string) || !is_fixed(element))
    }

    /// Fills `resolved_elements` with the elements of `pattern`, with variables replaced by their `values`.
    pub fn substitute_variables<'a>(
        &'a self,
        pattern: &Pattern,
        values: &VariableValues<'a>,
        resolved_elements: &mut Vec<ResolvedElement<'a>>,
    ) -> Result<(), String> {
        resolved_elements.clear();
        for element in self.get_elements(pattern) {
            resolved_elements.push(match &element.kind {
                ElementKind::Text(range) => ResolvedElement::Text(Cow::Borrowed(&self.literal_bytes[range.clone()])),
                ElementKind::Regex(index) => ResolvedElement::Regex(&self.regexes[*index]),
                ElementKind::Variable(variable) => {
                    ResolvedElement::Text(Cow::Borrowed(values.get_string_value(*variable)?))
                }
                ElementKind::Backreference(index) => ResolvedElement::Backreference(*index),
                ElementKind::Number(number) => {
                    let (expression, format) = &**number;
                    ResolvedElement::Text(Cow::Owned(
                        self.fold_case(format.get_matching_string(expression.evaluate_expression(values)?)?)
                            .into_bytes(),
                    ))
                }
            });
        }
        Ok(())
    }

    /// Assigns the variable of `definition`, a pattern returned by [`Self::parse_cmdline_definition`].
    pub fn assign_definition<'a>(
        &'a self,
        definition: &Pattern,
        values: &mut VariableValues<'a>,
    ) -> Result<(), String> {
        for element in self.get_elements(definition) {
            match (element.defined_variable, &element.kind) {
                (Some(variable), ElementKind::Text(range)) => {
                    values.set_value(variable, VariableValue::Text(&self.literal_bytes[range.clone()]))
                }
                (Some(variable), ElementKind::Number(number)) => {
                    values.set_value(variable, VariableValue::Number(number.0.evaluate_expression(values)?));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Converts the matched `text` to a value of the type of `variable`.
    pub fn parse_captured_value<'a>(&self, variable: VariableId, text: &'a [u8]) -> Result<VariableValue<'a>, String> {
        match self.variables.get_last_definition(variable) {
            Some((VariableType::Number(format), _)) => format.value_from_string_repr(text).map(VariableValue::Number),
            _ => Ok(VariableValue::Text(text)),
        }
    }

    fn fold_case(&self, mut text: String) -> String {
        if self.ignore_case {
            text.make_ascii_lowercase();
        }
        text
    }

    /// Parses the argument of `-D` into a one-element pattern that defines the variable.
    pub fn parse_cmdline_definition(&mut self, definition: &str) -> Result<Pattern, String> {
        let start = self.elements.len();
        let (name, value) = definition.split_once('=').ok_or("expected NAME=VALUE")?;
        match name.strip_prefix('#') {
            Some(_) if value.trim().is_empty() => return Err("expected an expression after `=`".into()),
            Some(name) => self.push_numeric_block(&format!("{name}:{value}"), 0)?,
            None => {
                let defined_variable = Some(self.variables.define_variable(name, VariableType::Text, 0)?);
                self.push_text(value, defined_variable);
            }
        }
        Ok(start..self.elements.len())
    }

    pub fn parse_pattern(
        &mut self,
        directive: &Directive,
        extent: MatchExtent,
        options: &Options,
    ) -> Result<Pattern, String> {
        let start = self.elements.len();
        let preserves_outer_whitespace = options.strict_whitespace && options.match_full_lines;
        let mut text = Cow::Borrowed(directive.pattern);
        if !preserves_outer_whitespace {
            text = Cow::Borrowed(directive.pattern.trim_matches([' ', '\t']));
        }
        if !options.strict_whitespace && has_noncanonical_whitespace(text.as_bytes()) {
            text = Cow::Owned(String::from_utf8_lossy(&canonicalize_file(text.as_bytes(), false)).into_owned());
        }
        match (directive.kind, text.is_empty()) {
            (CheckKind::Empty, true) => {
                self.push_text("\n", None);
                self.push_regex("$", None)?;
            }
            (CheckKind::Empty, false) => return Err("takes no pattern".into()),
            (_, true) => return Err("the pattern is empty".into()),
            _ if directive.is_literal => self.push_text(&text, None),
            _ if extent == MatchExtent::Substring => self.parse_elements(&text, start, directive.line)?,
            _ => {
                let (before, after) = match extent {
                    MatchExtent::GeneratedLine if text.starts_with('.') => ("^ *bb", " *$"),
                    _ if options.strict_whitespace && extent == MatchExtent::FullLine => ("^", "$"),
                    _ => ("^ *", " *$"),
                };
                self.push_regex(before, None)?;
                self.parse_elements(&text, start, directive.line)?;
                self.push_regex(after, None)?;
            }
        }
        Ok(start..self.elements.len())
    }

    fn parse_elements(&mut self, mut text: &str, start: usize, line: usize) -> Result<(), String> {
        // The index of the element that most recently defined each variable in this pattern.
        let mut defining_elements = FxHashMap::default();
        while !text.is_empty() {
            if let Some(rest) = text.strip_prefix("{{") {
                let length = rest
                    .as_bytes()
                    .array_windows()
                    .position(|pair| pair == b"}}")
                    .ok_or("`{{` has no matching `}}`")?;
                self.push_regex(&rest[..length], None)?;
                text = &rest[length + 2..];
            } else if let Some(rest) = text.strip_prefix("[[").filter(|rest| !rest.starts_with('[')) {
                let length = find_regex_var_end(rest)?;
                self.parse_substitution_block(&rest[..length], start, line, &mut defining_elements)?;
                text = &rest[length + 2..];
            } else {
                let bytes = text.as_bytes();
                let mut openers = memchr::memchr2_iter(b'[', b'{', bytes);
                let end = openers
                    .find(|&offset| offset > 0 && bytes.get(offset + 1) == Some(&bytes[offset]))
                    .unwrap_or(text.len());
                self.push_text(&text[..end], None);
                text = &text[end..];
            }
        }
        Ok(())
    }

    fn parse_substitution_block(
        &mut self,
        block: &str,
        start: usize,
        line: usize,
        defining_elements: &mut FxHashMap<VariableId, usize>,
    ) -> Result<(), String> {
        if let Some(block) = block.strip_prefix('#') {
            return self.push_numeric_block(block, line);
        }
        let format_error = || format!("`[[{block}]]` is neither `[[NAME]]` nor `[[NAME:regex]]`");
        let (name, rest) = parse_variable(block).ok_or_else(format_error)?;
        if name.starts_with('@') {
            let offset = rest.strip_prefix(['+', '-']).and_then(|digits| digits.parse::<u64>().ok());
            return match offset {
                Some(offset) => self.push_numeric_block(&format!("{name}{}{offset}", &rest[..1]), line),
                None if rest.is_empty() => self.push_numeric_block(name, line),
                None => Err(format!("expected `[[@LINE]]`, `[[@LINE+n]]` or `[[@LINE-n]]`, not `[[{block}]]`")),
            };
        }
        if rest.is_empty() {
            let variable = self.variables.get_or_insert_variable(name);
            let kind = defining_elements
                .get(&variable)
                .map_or(ElementKind::Variable(variable), |&element| ElementKind::Backreference(element));
            self.elements.push(PatternElement { kind, defined_variable: None });
            return Ok(());
        }
        let regex = rest.strip_prefix(':').ok_or_else(format_error)?;
        let variable = self.variables.define_variable(name, VariableType::Text, line)?;
        defining_elements.insert(variable, self.elements.len() - start);
        self.push_regex(if regex.is_empty() { "()" } else { regex }, Some(variable))
    }

    fn push_numeric_block(&mut self, block: &str, line: usize) -> Result<(), String> {
        let NumericBlock { format, defined_variable, expression } =
            NumericBlock::parse_numeric_substitution_block(block, line, &mut self.variables)?;
        let Some(expression) = expression else {
            return self.push_regex(&format.get_wildcard_regex(), defined_variable);
        };
        self.elements
            .push(PatternElement { kind: ElementKind::Number(Box::new((expression, format))), defined_variable });
        Ok(())
    }

    fn push_text(&mut self, text: &str, defined_variable: Option<VariableId>) {
        let start = self.literal_bytes.len();
        self.literal_bytes.extend_from_slice(text.as_bytes());
        if self.ignore_case {
            self.literal_bytes[start..].make_ascii_lowercase();
        }
        self.elements
            .push(PatternElement { kind: ElementKind::Text(start..self.literal_bytes.len()), defined_variable });
    }

    fn push_regex(&mut self, source: &str, defined_variable: Option<VariableId>) -> Result<(), String> {
        let index = match self.regex_by_source.get(source) {
            Some(&index) => index,
            None => {
                let regex = Regex::parse_regex(source, self.ignore_case);
                self.regexes.push(regex.map_err(|cause| format!("invalid regular expression: {cause}"))?);
                self.regex_by_source.insert(source.to_owned(), self.regexes.len() - 1);
                self.regexes.len() - 1
            }
        };
        self.elements.push(PatternElement { kind: ElementKind::Regex(index), defined_variable });
        Ok(())
    }
}

/// Returns true if `text` contains a tab or two consecutive spaces. The loop has no early exit so that it vectorizes.
fn has_noncanonical_whitespace(text: &[u8]) -> bool {
    let has_double_space = text.array_windows().fold(false, |found, [a, b]| found | ((*a == b' ') & (*b == b' ')));
    has_double_space || memchr::memchr(b'\t', text).is_some()
}

/// Returns the offset of the `]]` that closes a substitution block, skipping the bracket expressions inside it.
fn find_regex_var_end(text: &str) -> Result<usize, String> {
    let (mut offset, mut depth) = (0, 0usize);
    loop {
        match text.as_bytes().get(offset..).unwrap_or_default() {
            [] => return Err("`[[` has no matching `]]`".into()),
            [b']', b']', ..] if depth == 0 => return Ok(offset),
            [b']', ..] => depth = depth.checked_sub(1).ok_or("`]` has no matching `[` inside `[[...]]`")?,
            [b'[', ..] => depth += 1,
            [b'\\', ..] => offset += 1,
            _ => {}
        }
        offset += 1;
    }
}
