//! Maps names to passes and pipelines.

use std::fmt::{self, Display};

use super::pass::Pass;

/// A name for a sequence of passes.
#[derive(Clone, Copy)]
pub struct NamedPipeline {
    /// The name in `-passes=`.
    pub name: &'static str,
    /// A one-line description.
    pub summary: &'static str,
    /// The expansion, in the syntax of `-passes=`.
    pub passes: &'static str,
}

/// Returns the rule names of a pass. It is called only for `-list-rules`, so start-up does not pay for it.
pub type ListRuleNames = fn() -> Vec<&'static str>;

/// The passes and pipelines that `-passes=` accepts.
#[derive(Clone)]
pub struct Registry {
    passes: Vec<Pass>,
    pipelines: Vec<NamedPipeline>,
    /// The declared rule names, by pass name.
    rule_names: Vec<(&'static str, ListRuleNames)>,
}

impl Registry {
    /// Creates a registry with `pipelines` and no passes.
    pub(crate) fn from_pipelines(pipelines: &[NamedPipeline]) -> Registry {
        Registry { passes: Vec::new(), pipelines: pipelines.to_vec(), rule_names: Vec::new() }
    }

    /// Adds `pass`, replacing any pass with the same name and that pass's rule names.
    pub fn with(mut self, pass: Pass) -> Registry {
        self.passes.retain(|other| other.name != pass.name);
        self.rule_names.retain(|&(name, _)| name != pass.name);
        self.passes.push(pass);
        self
    }

    /// Like [`with`](Registry::with), and declares the rules that `pass` counts in `-stats`, for `-list-rules`. For a
    /// pass that calls [`rewrite::run`](crate::rewrite::run), use `|| RULES.iter().map(Rule::name).collect()`.
    pub fn with_rules(self, pass: Pass, list_rule_names: ListRuleNames) -> Registry {
        let mut registry = self.with(pass);
        registry.rule_names.push((pass.name, list_rule_names));
        registry
    }

    /// Returns the passes, in the order in which they were added.
    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }

    /// Returns the named pipelines.
    pub fn pipelines(&self) -> &[NamedPipeline] {
        &self.pipelines
    }

    /// Returns the names of all passes and pipelines.
    pub fn iter_names(&self) -> impl Iterator<Item = &'static str> {
        self.passes.iter().map(|pass| pass.name).chain(self.pipelines.iter().map(|pipeline| pipeline.name))
    }

    /// Returns the rule names that were declared for the pass `pass_name`.
    pub fn list_rule_names(&self, pass_name: &str) -> Vec<&'static str> {
        self.rule_names
            .iter()
            .find(|&&(name, _)| name == pass_name)
            .map_or_else(Vec::new, |(_, list_names)| list_names())
    }

    /// Formats the output of `-list-rules`: each pass name, followed by one indented line for each of its rules.
    pub fn format_rules(&self) -> impl Display {
        fmt::from_fn(|formatter| {
            for pass in &self.passes {
                writeln!(formatter, "{}:", pass.name)?;
                match &self.list_rule_names(pass.name)[..] {
                    [] => writeln!(formatter, "  (no rules declared)")?,
                    names => names.iter().try_for_each(|name| writeln!(formatter, "  {name}"))?,
                }
            }
            Ok(())
        })
    }
}
