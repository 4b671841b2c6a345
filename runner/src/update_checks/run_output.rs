//! Executing the RUN lines of a test to collect the MIR or assembly that they pipe into FileCheck.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::assembly;
use super::layout::is_ir_path;
use super::options::CheckFormat;
use crate::filecheck::Options;
use crate::lit::execute::{PrepareError, Shell};
use crate::lit::{self, Command, Pipeline, RunLine, Script, Tools};

/// A RUN line for which checks are generated, with its FileCheck options and the code that it printed.
pub struct RunOutput<'a> {
    pub run: &'a RunLine,
    pub options: Options,
    pub output: String,
    /// False for MIR.
    pub is_assembly: bool,
}

pub fn iter_pipelines(script: &Script) -> impl Iterator<Item = (&RunLine, &Pipeline)> {
    script.runs.iter().flat_map(|run| run.pipelines.iter().map(move |pipeline| (run, pipeline)))
}

/// Executes each pipeline that ends in `FileCheck %s`, except for that command. Returns the outputs that get checks.
pub fn collect_run_outputs<'a>(
    path: &Path,
    script: &'a Script,
    tools: Tools<'a>,
    format: &CheckFormat,
) -> Result<Vec<RunOutput<'a>>> {
    let shell = Shell::new(path, tools);
    let mut run_outputs = Vec::new();
    // Pipelines that may write temporary files. They are deferred until a later pipeline may read those files.
    let mut file_producers = Vec::new();
    for (run, pipeline) in iter_pipelines(script) {
        let prepare = |run: &RunLine, commands| {
            shell.prepare_commands(commands).map_err(|prepare_error| {
                let location = format!("{}:{}", path.display(), run.line);
                match prepare_error {
                    PrepareError::Unsupported(feature) => {
                        lit::reject_unknown_names(path, std::slice::from_ref(run), tools).err().unwrap_or_else(|| {
                            anyhow!("{location}: the RUN line needs {feature}, which is unsupported")
                        })
                    }
                    PrepareError::Io(error) => anyhow!(error).context(location),
                }
            })
        };
        let execute = |run: &RunLine, prepared_commands: &[_]| {
            let result = shell
                .execute_pipeline(prepared_commands)
                .with_context(|| format!("{}:{}", path.display(), run.line))?;
            result.format_failure_report(path, run).map_or(Ok(result.stdout), |report| Err(anyhow!(report)))
        };
        let uses_files = run.text.contains("%t") || run.text.contains("%T");
        // An IR test often also checks the output of `opt` or `llvm-readobj`.
        let prints_code =
            !is_ir_path(path) || pipeline.commands.iter().nth_back(1).is_some_and(Command::is_code_generator);
        if pipeline.get_final_filecheck().is_none() || !prints_code {
            let producers = pipeline.commands.split(|command| command.is_filecheck()).next();
            file_producers.extend(producers.filter(|_| uses_files).map(|commands| (run, commands)));
            continue;
        }
        for (run, commands) in file_producers.extract_if(.., |_| uses_files) {
            execute(run, &prepare(run, commands)?)?;
        }
        let prepared_commands = prepare(run, &pipeline.commands)?;
        let Some((filecheck, producers)) = prepared_commands.split_last() else { continue };
        let options = tools
            .commands
            .parse_filecheck_options(filecheck.arguments())
            .with_context(|| format!("{}:{}", path.display(), run.line))?;
        let output = execute(run, producers)?;
        let mut output =
            String::from_utf8(output).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        if output.contains('\r') {
            output = output.replace("\r\n", "\n");
        }
        let is_mir = output.contains("---\nname:");
        if is_mir || format.checks_assembly && assembly::is_assembly(&output) {
            run_outputs.push(RunOutput { run, options, output, is_assembly: !is_mir });
        }
    }
    ensure!(
        !run_outputs.is_empty(),
        "{}: no RUN line pipes MIR{} into `FileCheck %s`, as `llc ... -o - %s` does",
        path.display(),
        if format.checks_assembly { " or assembly" } else { "" }
    );
    Ok(run_outputs)
}
