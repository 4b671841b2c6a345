//! The parser for `-passes=`.

use std::fmt;

use mir::format_suggestion;

use super::order::OrderCheck;
use super::pass::Pass;
use super::pipeline::{Pipeline, Step};
use super::registry::Registry;

/// An error in the text of a pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PipelineError {
    /// A name that is not in the registry, with a suggestion.
    UnknownPass(String, String),
    /// A pass that requires a property that an earlier pass invalidates.
    ImpossibleOrder(String),
    /// A syntax error.
    Malformed(String),
}

impl fmt::Display for PipelineError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::UnknownPass(name, hint) => {
                write!(formatter, "unknown pass '{name}'{hint} (-list-passes shows them all)")
            }
            Self::ImpossibleOrder(reason) => write!(formatter, "impossible order: {reason}"),
            Self::Malformed(message) => formatter.write_str(message),
        }
    }
}

impl std::error::Error for PipelineError {}

const MAX_NESTING: usize = 16;

/// The text of one list item, and the pipeline that it expands to.
type PipelineItem<'t> = (&'t str, Pipeline);

impl Pipeline {
    /// Parses a comma-separated list of names, `llc:NAME` steps and `fixpoint(...)` groups, and checks their order.
    /// `none` is the empty pipeline.
    pub fn parse_passes(text: &str, registry: &Registry) -> Result<Pipeline, PipelineError> {
        let pipeline = Self::concat_items(Self::parse_items(text, registry)?);
        OrderCheck::default().add_pipeline(&pipeline).map_err(PipelineError::ImpossibleOrder)?;
        Ok(pipeline)
    }

    /// Like [`parse_passes`](Pipeline::parse_passes), but returns each item with its text and does not check the order.
    pub fn parse_items<'t>(text: &'t str, registry: &Registry) -> Result<Vec<PipelineItem<'t>>, PipelineError> {
        match Self::parse_list(text, registry, 0)? {
            (items, "") => Ok(items),
            (_, rest) => Err(PipelineError::Malformed(format!("unexpected '{rest}' in the pipeline '{text}'"))),
        }
    }

    fn concat_items(items: Vec<PipelineItem>) -> Pipeline {
        items.into_iter().flat_map(|(_, pipeline)| pipeline.steps).collect()
    }

    /// Parses a list at the start of `text`, and returns its items and the remaining text.
    fn parse_list<'t>(
        mut text: &'t str,
        registry: &Registry,
        depth: usize,
    ) -> Result<(Vec<PipelineItem<'t>>, &'t str), PipelineError> {
        let malformed = |message: &str| Err(PipelineError::Malformed(message.to_owned()));
        if depth > MAX_NESTING {
            return malformed(&format!("the pipeline is nested more than {MAX_NESTING} deep"));
        }
        let mut items = Vec::new();
        loop {
            let (name, mut rest) = text.split_at(text.find([',', '(', ')']).unwrap_or(text.len()));
            let item = match (name.trim(), rest.strip_prefix('(')) {
                (group @ ("fixpoint" | "function" | "machine-function"), Some(inside)) => {
                    let (inner, after) = Self::parse_list(inside, registry, depth + 1)?;
                    let Some(after) = after.strip_prefix(')') else {
                        return malformed(&format!("'{group}(' is not closed"));
                    };
                    rest = after.trim_start();
                    let inner = Self::concat_items(inner);
                    if group == "fixpoint" { Pipeline { steps: vec![Step::Fixpoint(inner)] } } else { inner }
                }
                ("", _) => return malformed("the pipeline has an empty pass name; 'none' runs no pass"),
                ("none", _) => Pipeline::default(),
                (name, _) => Self::resolve_name(name, registry, depth)?,
            };
            items.push((text[..text.len() - rest.len()].trim(), item));
            match rest.strip_prefix(',') {
                Some(next) => text = next,
                None => return Ok((items, rest)),
            }
        }
    }

    fn resolve_name(name: &str, registry: &Registry, depth: usize) -> Result<Pipeline, PipelineError> {
        let find_native_pass = || registry.passes().iter().copied().find(|pass| pass.name == name);
        if let Some(pass) = Pass::parse_llc_pass(name).map_err(PipelineError::Malformed)?.or_else(find_native_pass) {
            return Ok(Pipeline { steps: vec![Step::Pass(pass)] });
        }
        match registry.pipelines().iter().find(|pipeline| pipeline.name == name) {
            Some(pipeline) => Ok(Self::concat_items(Self::parse_list(pipeline.passes, registry, depth + 1)?.0)),
            None => Err(PipelineError::UnknownPass(
                name.to_owned(),
                format_suggestion(name, registry.iter_names().chain(["none", "fixpoint"])),
            )),
        }
    }
}
