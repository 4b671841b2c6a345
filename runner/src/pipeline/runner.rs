//! Runs a pipeline on every function of an input, and collects diagnostics, statistics and timings.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use mir::syntax::{PrintOptions, print_function};
use mir::{Diagnostic, Function};
use passes::{Context, Options, Pass, PassInstrumentation, Pipeline, Registry, Segment};

use super::bisection::Bisection;
use super::flags::InstrumentationFlags;
use super::instrumentation::StandardInstrumentation;
use super::{debug_log, report};
use crate::input::{Input, Source};
use crate::llc::{Llc, Module};
use crate::parallel;

/// Runs pipelines, and accumulates statistics, timings and the bisection count across them.
pub struct PipelineRunner<'a> {
    flags: &'a InstrumentationFlags,
    pub options: Options,
    llc: Option<&'a Llc>,
    start_time: Instant,
    rewrite_counts: Vec<((&'static str, &'static str), u64)>,
    pass_times: Vec<(&'static str, Duration)>,
    bisection: Option<Bisection>,
    /// The lines that follow the counts of `-stats`.
    notes: Vec<String>,
}

/// The state of one function during a pipeline run.
struct FunctionRunState<'a> {
    flags: &'a InstrumentationFlags,
    context: Context,
    instrumentation: StandardInstrumentation<'a>,
    log: String,
    diagnostics: Vec<Diagnostic>,
    /// The function's line in the input. Set after an llc step, when its own line numbers refer to llc's output.
    input_line: Option<u32>,
}

impl FunctionRunState<'_> {
    /// Runs `callback`, and records its log output and its diagnostics.
    fn capture_diagnostics(
        &mut self,
        callback: impl FnOnce(&mut Context, &mut StandardInstrumentation) -> Result<(), Vec<Diagnostic>>,
    ) {
        let (result, log) =
            debug_log::capture_log(&self.flags.debug_only, || callback(&mut self.context, &mut self.instrumentation));
        self.log += &log;
        let relocate_diagnostic = |diagnostic: Diagnostic| {
            self.input_line.map_or(diagnostic.clone(), |line| Diagnostic::from_line(line, diagnostic.message))
        };
        self.diagnostics.extend(result.err().into_iter().flatten().map(relocate_diagnostic));
    }

    /// Returns true if `pipeline` changed `func`.
    fn run_pipeline(&mut self, pipeline: &Pipeline, func: &mut Function) -> bool {
        let revision = func.revision();
        self.capture_diagnostics(|context, instrumentation| pipeline.run_passes(func, context, instrumentation));
        func.revision() != revision
    }
}

/// Writes the buffered logs to `stderr`, and fails if any function has a diagnostic.
fn flush_diagnostics(states: &mut [FunctionRunState], source: &Source, stderr: &mut dyn Write) -> Result<()> {
    states.iter_mut().try_for_each(|state| stderr.write_all(std::mem::take(&mut state.log).as_bytes()))?;
    let diagnostics: Vec<_> = states.iter().flat_map(|state| state.diagnostics.clone()).collect();
    if diagnostics.is_empty() { Ok(()) } else { Err(source.create_error(diagnostics)) }
}

fn format_function(func: &Function, print_options: PrintOptions) -> String {
    let mut text = String::with_capacity(4000 + 80 * (func.count_instrs() + func.iter_vregs().len()));
    print_function(func, print_options, &mut text);
    text.shrink_to_fit();
    text
}

/// The printed output of a pipeline.
pub struct PrintedFile {
    /// The YAML document of the IR module; empty if the file has none.
    pub module: String,
    /// The YAML document of each function.
    pub functions: Vec<String>,
}

impl<'a> PipelineRunner<'a> {
    /// `llc` is required for pipelines with `llc:NAME` steps.
    pub fn new(
        flags: &'a InstrumentationFlags,
        options: Options,
        llc: Option<&'a Llc>,
        registry: &Registry,
    ) -> Result<Self> {
        let iter_pass_names = || registry.passes().iter().map(|pass| pass.name);
        if let Some(unknown) =
            flags.debug_only.iter().find(|&requested_name| iter_pass_names().all(|name| name != requested_name))
        {
            anyhow::bail!(
                "unknown pass '{unknown}' in -debug-only{}",
                mir::format_suggestion(unknown, iter_pass_names())
            );
        }
        Ok(PipelineRunner {
            flags,
            options,
            llc,
            start_time: Instant::now(),
            rewrite_counts: Vec::new(),
            pass_times: Vec::new(),
            bisection: flags.opt_bisect_limit.map(Bisection::new),
            notes: Vec::new(),
        })
    }

    /// Runs `pipeline` on each function of `input`.
    pub fn run_pipeline(
        &mut self,
        input: &Input,
        pipeline: &Pipeline,
        print_options: PrintOptions,
        stderr: &mut dyn Write,
    ) -> Result<PrintedFile> {
        let mut module = Module::from_input(input);
        let (functions, mut states): (Vec<_>, Vec<_>) = if pipeline.requires_llc() || self.bisection.is_some() {
            let (functions, states) = self.run_segments(input, &mut module, pipeline, stderr)?;
            (functions.iter().map(|func| format_function(func, print_options)).collect(), states)
        } else {
            // Parse, transform and print each function in one job, for cache locality.
            let process_function = |mut func| {
                let mut state = self.create_run_state(Some(input));
                state.run_pipeline(pipeline, &mut func);
                Ok((
                    if state.diagnostics.is_empty() { format_function(&func, print_options) } else { String::new() },
                    state,
                ))
            };
            if self.flags.is_expensive() {
                input.map_functions_parallel(process_function)?
            } else {
                input.map_functions(process_function)?
            }
            .into_iter()
            .unzip()
        };
        flush_diagnostics(&mut states, input.source, stderr)?;
        states.into_iter().for_each(|state| self.collect_statistics(state));
        Ok(PrintedFile { module: module.text, functions })
    }

    /// Runs the native `pipeline` on `func`, which has no source text. A failure leaves this runner unchanged and
    /// prints nothing, so that the caller can repeat it on text.
    pub fn run_native_passes(
        &mut self,
        pipeline: &Pipeline,
        func: &mut Function,
        stderr: &mut dyn Write,
    ) -> Result<Result<(), Vec<Diagnostic>>> {
        let mut state = self.create_run_state(None);
        self.bisection.iter().for_each(|bisection| bisection.grant_budget(&mut state.context));
        state.run_pipeline(pipeline, func);
        if !state.diagnostics.is_empty() {
            return Ok(Err(state.diagnostics));
        }
        self.bisection.iter_mut().for_each(|bisection| bisection.count_native_rewrites(&mut state.context, &func.name));
        stderr.write_all(state.log.as_bytes())?;
        self.collect_statistics(state);
        Ok(Ok(()))
    }

    /// Instruments `run_pass`, which runs llc's `pass` on the function `old` and returns the result. Returns true if the
    /// function has changed.
    pub fn run_llc_pass(
        &mut self,
        pass: &Pass,
        old: &Function,
        run_pass: impl FnOnce() -> Result<Function>,
        stderr: &mut dyn Write,
    ) -> Result<Result<bool, Vec<Diagnostic>>> {
        if self.bisection.as_ref().is_some_and(|bisection| bisection.should_skip_llc_passes(&[pass])) {
            return Ok(Ok(false));
        }
        let (mut state, start) = (self.create_run_state(None), Instant::now());
        let new = run_pass()?;
        self.pass_times.push((pass.name, start.elapsed()));
        let changed = instrument_llc_pass(pass, old, &new, &mut state);
        self.bisection.iter_mut().filter(|_| changed).for_each(|bisection| bisection.count_llc_rewrite(&[pass]));
        stderr.write_all(state.log.as_bytes())?;
        let diagnostics = std::mem::take(&mut state.diagnostics);
        self.collect_statistics(state);
        Ok(if diagnostics.is_empty() { Ok(changed) } else { Err(diagnostics) })
    }

    /// With `-opt-bisect-limit`, returns the number of rewrites so far, and a description of the last one.
    pub fn get_last_rewrite(&self) -> Option<(u64, Option<String>)> {
        self.bisection.as_ref().map(Bisection::get_last_rewrite)
    }

    /// Adds a line to the report of `-stats`.
    pub fn add_note(&mut self, note: String) {
        self.notes.push(note);
    }

    fn collect_statistics(&mut self, state: FunctionRunState) {
        self.rewrite_counts.extend(state.context.rule_counts);
        self.pass_times.extend(state.instrumentation.pass_times);
    }

    /// `input` is `None` for a function that has no source text.
    fn create_run_state(&self, input: Option<&Input>) -> FunctionRunState<'a> {
        let mut context = Context::default();
        context.options = self.options.clone();
        let flags = self.flags;
        FunctionRunState {
            flags,
            context,
            instrumentation: StandardInstrumentation::new(flags, input),
            log: String::new(),
            diagnostics: Vec::new(),
            input_line: None,
        }
    }

    /// Runs each segment of `pipeline` on all functions before starting the next segment.
    fn run_segments(
        &mut self,
        input: &Input,
        module: &mut Module,
        pipeline: &Pipeline,
        stderr: &mut dyn Write,
    ) -> Result<(Vec<Function>, Vec<FunctionRunState<'a>>)> {
        let mut functions = input
            .map_functions(|func| pipeline.check_order(&func).map(|()| func).map_err(|diagnostic| vec![diagnostic]))?;
        let mut states: Vec<_> = functions.iter().map(|_| self.create_run_state(Some(input))).collect();
        pipeline.run_segments(&mut |segment| {
            let changed = match (segment, self.llc) {
                (Segment::Native(native), _) => self.run_native_segment(&native, &mut functions, &mut states),
                (Segment::Llc(_), None) => anyhow::bail!("llc: steps require an llc executable"),
                (Segment::Llc(passes), Some(llc)) => {
                    for (func, state) in functions.iter().zip(&mut states) {
                        state.capture_diagnostics(|_, _| {
                            passes[0].check_stage(func).map_err(|diagnostic| vec![diagnostic])
                        });
                    }
                    flush_diagnostics(&mut states, input.source, stderr)?;
                    self.run_llc_segment(llc, &passes, module, &mut functions, &mut states, stderr)?
                }
            };
            flush_diagnostics(&mut states, input.source, stderr).map(|()| changed)
        })?;
        Ok((functions, states))
    }

    /// Runs `passes` in one llc process, and returns true if any function changed. For `-opt-bisect-limit`, a segment
    /// of only optional passes counts as one rewrite if it changes anything.
    fn run_llc_segment(
        &mut self,
        llc: &Llc,
        passes: &[&Pass],
        module: &mut Module,
        functions: &mut Vec<Function>,
        states: &mut [FunctionRunState],
        stderr: &mut dyn Write,
    ) -> Result<bool> {
        if self.bisection.as_ref().is_some_and(|bisection| bisection.should_skip_llc_passes(passes)) {
            return Ok(false);
        }
        let start = Instant::now();
        let transformed = llc.run_passes(module, functions, passes)?;
        let last = passes[passes.len() - 1];
        self.pass_times.push((last.name, start.elapsed()));
        stderr.write_all(transformed.warnings.as_bytes())?;
        *module = transformed.module;
        let old = std::mem::replace(functions, transformed.functions);
        let function_pairs = itertools::izip!(&old, &*functions, states);
        let changed = function_pairs
            .fold(false, |any_changed, (old, new, state)| any_changed | instrument_llc_pass(last, old, new, state));
        self.bisection.iter_mut().filter(|_| changed).for_each(|bisection| bisection.count_llc_rewrite(passes));
        Ok(changed)
    }

    /// Runs a pipeline of native passes, and returns true if any function changed.
    fn run_native_segment(
        &mut self,
        pipeline: &Pipeline,
        functions: &mut [Function],
        states: &mut [FunctionRunState],
    ) -> bool {
        let mut pairs: Vec<_> = functions.iter_mut().zip(states).collect();
        let Some(bisection) = &mut self.bisection else {
            return parallel::map_items_mut(&mut pairs, |(func, state)| state.run_pipeline(pipeline, func))
                .contains(&true);
        };
        // Run the functions sequentially, so that rewrite numbers are deterministic.
        pairs.into_iter().fold(false, |any_changed, (func, state)| {
            bisection.grant_budget(&mut state.context);
            let changed = state.run_pipeline(pipeline, func);
            bisection.count_native_rewrites(&mut state.context, &func.name);
            any_changed | changed
        })
    }

    /// Writes the reports of `-opt-bisect-limit`, `-stats` and `-time-passes`.
    pub fn write_reports(self, stderr: &mut dyn Write) -> Result<()> {
        self.bisection.iter().try_for_each(|bisection| bisection.write_report(stderr))?;
        if self.flags.stats {
            report::write_statistics(self.rewrite_counts.into_iter(), stderr)?;
            self.notes.iter().try_for_each(|note| writeln!(stderr, "{note}"))?;
        }
        if self.flags.time_passes {
            report::write_timings(self.pass_times.into_iter(), self.start_time.elapsed(), stderr)?;
        }
        Ok(())
    }
}

/// Runs the instrumentation as if `pass` had transformed `old` into `new` natively. Returns true if they differ.
fn instrument_llc_pass(pass: &Pass, old: &Function, new: &Function, state: &mut FunctionRunState) -> bool {
    let changed = old.compute_fingerprint() != new.compute_fingerprint();
    state.input_line.get_or_insert(old.line);
    let should_verify = state.flags.verify_machineinstrs;
    state.capture_diagnostics(|context, instrumentation| {
        if should_verify {
            pass.check_new_opcodes(new, old.get_unavailable_opcodes()).map_err(|error| vec![error])?;
        }
        if changed {
            *context.rule_counts.entry((pass.name, "functions changed")).or_default() += 1;
        }
        instrumentation.run_before_pass(pass, old);
        instrumentation.run_after_pass(pass, new, changed)
    });
    changed
}
