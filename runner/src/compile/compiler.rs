//! Compiles a module with the native passes, and again without those that make a function worse.

use std::io::Write;
use std::path::Path;
use std::thread;

use anyhow::Result;
use passes::{Options, Registry};

use super::fallback::{Fallbacks, iter_regressions};
use super::metrics::ModuleMetrics;
use super::plugin_llc::PluginLlc;
use crate::llc::LlcOutput;
use crate::pipeline::{InstrumentationFlags, PipelineRunner};
use crate::plugin::{KeptMir, Plan, PlanFlags, Server};

/// The inputs of one `runner compile`.
pub struct Compiler<'a> {
    pub llc: &'a PluginLlc<'a>,
    pub filetype: &'a str,
    pub registry: &'a Registry,
    pub plan_flags: &'a PlanFlags,
    pub options: Options,
    pub instrumentation: &'a InstrumentationFlags,
    /// The directory of `--keep-mir`, and the input's path.
    pub keep_mir: Option<(&'a Path, &'a Path)>,
}

/// The result of one llc process with native passes.
struct Attempt<'a> {
    output: LlcOutput,
    pipeline_runner: PipelineRunner<'a>,
}

impl<'a> Compiler<'a> {
    /// Compiles the module once, and returns the contents of the output file.
    pub fn compile_module(&self, stderr: &mut dyn Write) -> Result<Vec<u8>> {
        self.run_attempt(&Fallbacks::default(), None, stderr)?.finish_reports(stderr)
    }

    /// Like [`Self::compile_module`], but compiles again with fewer passes for each function whose final code is worse
    /// than with llc alone, or on which llc fails. Only the messages of the last attempt are printed.
    pub fn compile_with_fallback(&self, stderr: &mut dyn Write) -> Result<Vec<u8>> {
        let (mut fallbacks, mut log) = (Fallbacks::default(), Vec::new());
        let mut run_measured_attempt = |fallbacks: &Fallbacks| {
            let mut metrics = ModuleMetrics::default();
            log.clear();
            self.run_attempt(fallbacks, Some(&mut metrics), &mut log).map(|attempt| (attempt, metrics))
        };
        let (mut result, baseline) = if self.has_side_output_flag() {
            let baseline = self.measure_baseline();
            (run_measured_attempt(&fallbacks), baseline)
        } else {
            thread::scope(|scope| {
                let baseline = scope.spawn(|| self.measure_baseline());
                (run_measured_attempt(&fallbacks), baseline.join().expect("a panic aborts the process"))
            })
        };
        loop {
            match &result {
                Ok((_, metrics)) if fallbacks.add_regressing_functions(&baseline, metrics) => {}
                Err(error)
                    if let Some(error) = error.downcast_ref()
                        && let Some(name) = fallbacks.add_unselectable_function(&baseline, error) =>
                {
                    writeln!(stderr, "warning: llc fails on '{name}' after the native passes; retrying without them")?
                }
                _ => break,
            }
            result = run_measured_attempt(&fallbacks);
        }
        stderr.write_all(&log)?;
        let (mut attempt, metrics) = result?;
        fallbacks.notes.into_iter().for_each(|note| attempt.pipeline_runner.add_note(note));
        for (function, regression) in iter_regressions(&baseline, &metrics) {
            writeln!(stderr, "warning: '{}' is worse than with llc alone: {regression}", function.name)?;
        }
        attempt.finish_reports(stderr)
    }

    /// Returns true if a flag may make llc write a file of its own, which two llc processes must not do at once.
    fn has_side_output_flag(&self) -> bool {
        let mut names = self.llc.flags.iter().filter_map(|flag| flag.split('=').next());
        names.any(|name| name.contains("output") || name.contains("file"))
    }

    /// Returns the metrics of llc alone. They are incomplete if llc fails, in which case any code is an improvement.
    fn measure_baseline(&self) -> ModuleMetrics {
        let (mut metrics, flags) = (ModuleMetrics::default(), InstrumentationFlags::default());
        let _ = PipelineRunner::new(&flags, Options::default(), None, self.registry).and_then(|mut pipeline_runner| {
            let mut server = Server {
                pipeline_runner: &mut pipeline_runner,
                fallback_functions: &Default::default(),
                kept_mir: None,
                observer: Some(&mut metrics),
                stderr: &mut std::io::sink(),
            };
            self.llc
                .run_compilation("null", |connection| server.serve_compilation(connection, &|_| Ok(Plan::default())))
        });
        metrics
    }

    fn run_attempt(
        &self,
        fallbacks: &Fallbacks,
        metrics: Option<&mut ModuleMetrics>,
        stderr: &mut dyn Write,
    ) -> Result<Attempt<'a>> {
        let mut pipeline_runner = PipelineRunner::new(self.instrumentation, self.options.clone(), None, self.registry)?;
        let mut server = Server {
            pipeline_runner: &mut pipeline_runner,
            fallback_functions: &fallbacks.function_names,
            kept_mir: self.keep_mir.map(|(directory, input)| KeptMir::new(directory, input)),
            observer: metrics.map(|metrics| metrics as _),
            stderr,
        };
        let create_plan = |opt_level| self.plan_flags.create_plan(self.registry, opt_level);
        let output =
            self.llc.run_compilation(self.filetype, |connection| server.serve_compilation(connection, &create_plan))?;
        Ok(Attempt { output, pipeline_runner })
    }
}

impl Attempt<'_> {
    /// Prints llc's warnings and the reports of the native passes, and returns the contents of the output file.
    fn finish_reports(self, stderr: &mut dyn Write) -> Result<Vec<u8>> {
        stderr.write_all(self.output.warnings.as_bytes())?;
        self.pipeline_runner.write_reports(stderr)?;
        Ok(self.output.stdout)
    }
}
