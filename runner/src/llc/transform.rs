//! Running llc on in-memory machine functions and parsing its output.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use mir::Function;
use mir::syntax::{PrintOptions, TargetOptions, print_function};
use rustc_hash::{FxHashMap, FxHashSet};

use super::process::{Llc, LlcOutput};
use crate::input::{Input, Source};

/// The IR module and target options that llc needs in addition to the machine functions.
#[derive(Clone)]
pub struct Module {
    /// The YAML document of the IR module; empty if the file has none.
    pub text: String,
    /// The functions that the IR module defines, except those whose names are numbers or have escapes.
    definition_names: Vec<String>,
    target: TargetOptions,
}

/// A file after llc has run passes on it.
pub struct TransformOutput {
    /// llc renumbers metadata, so `functions` are valid only with this module.
    pub module: Module,
    pub functions: Vec<Function>,
    pub warnings: String,
}

impl Module {
    pub fn from_input(input: &Input) -> Module {
        let mut text = String::new();
        input.file.print_module(&mut text);
        let is_plain =
            |name: &&str| !name.starts_with(|first: char| first.is_ascii_digit()) && !name.contains(['\\', '\'']);
        let definition_names = input.file.iter_ir_definition_names().filter(is_plain).map(str::to_owned).collect();
        Module { text, definition_names, target: input.target.clone() }
    }

    /// Formats the llc flags that select the target for which `func` was parsed.
    fn format_target_flags(&self, func: Option<&Function>) -> [String; 3] {
        let triple = func.map(|func| func.subtarget.triple()).unwrap_or_default();
        [format!("-mtriple={triple}"), format!("-mcpu={}", self.target.cpu), format!("-mattr={}", self.target.features)]
    }
}

impl Llc {
    /// Prints `module` and `functions` as a MIR file and runs llc with `arguments` on it.
    pub fn run_on_functions(&self, module: &Module, functions: &[Function], arguments: &[&str]) -> Result<LlcOutput> {
        let mut text = module.text.clone();
        for func in functions {
            print_function(func, PrintOptions { llc_readable: true, simplify: false }, &mut text);
        }
        // llc would give these an empty machine function, on which many passes crash.
        let names: FxHashSet<&String> = functions.iter().map(|func| &func.name).collect();
        for name in module.definition_names.iter().filter(|name| !names.contains(name)) {
            text += &format!("---\nname: '{name}'\nfailedISel: true\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n");
        }
        let target = module.format_target_flags(functions.first());
        self.run_process(
            target.iter().map(String::as_str).chain(["-x=mir", "-o=-"]).chain(arguments.iter().copied()),
            text.as_bytes(),
        )
    }

    /// Like [`Self::run_on_functions`], for `arguments` that make llc print MIR. Preserves the order of `functions`.
    pub fn transform_functions(
        &self,
        module: &Module,
        functions: &[Function],
        arguments: &[&str],
    ) -> Result<TransformOutput> {
        let mut output = self.run_on_functions(module, functions, arguments)?;
        let warnings = std::mem::take(&mut output.warnings);
        let source =
            Source { name: format!("<output of llc {}>", arguments.join(" ")), text: output.into_text()?.into() };
        // For a file without an IR module, llc synthesizes one that lacks the input's triple.
        let target =
            TargetOptions { triple: functions.first().map(|func| func.subtarget.triple()), ..module.target.clone() };
        let input = Input::new(&source, target)?;
        let mut by_name: FxHashMap<_, _> =
            input.map_functions(|func| Ok((func.name.clone(), func)))?.into_iter().collect();
        let mut take_function = |old: &Function| {
            by_name.remove(&old.name).with_context(|| format!("function '{}' is missing from llc's output", old.name))
        };
        let functions = functions.iter().map(&mut take_function).try_collect()?;
        // The output also has a machine function for each IR function that had none.
        module.definition_names.iter().for_each(|name| _ = by_name.remove(name));
        if let Some(new) = by_name.values().find(|func| func.count_blocks() > 0) {
            bail!("llc added the function '{}', but a step must preserve the set of functions", new.name);
        }
        let module = if module.text.is_empty() { module.clone() } else { Module::from_input(&input) };
        Ok(TransformOutput { module, functions, warnings })
    }

    /// Runs the `llc:NAME` steps `passes` in one process, so that they can share analyses and other in-memory state.
    pub fn run_passes(
        &self,
        module: &Module,
        functions: &[Function],
        passes: &[&passes::Pass],
    ) -> Result<TransformOutput> {
        let names = passes.iter().filter_map(|pass| pass.get_llc_name()).join(",");
        self.transform_functions(module, functions, &[&format!("-run-pass={names}")])
            .with_context(|| format!("in the step {}", passes.iter().map(|pass| pass.name).join(",")))
    }
}
