//! Decides where in LLVM's pipeline each native pass runs.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use passes::{Pass, Pipeline, Registry, Stage, Step};

/// The default splice point: llc's SSA optimizations are done, and instructions still have their widest encoding.
pub const DEFAULT_POINT: &str = "si-shrink-instructions";
/// The default splice point at `-O0`, where llc does not shrink instructions.
const UNOPTIMIZED_DEFAULT_POINT: &str = "phi-node-elimination";

/// The passes of LLVM that miscompile some inputs, and that the native passes of the same names replace by default.
const REPLACEABLE_PASSES: [&str; 3] = ["si-fix-sgpr-copies", "si-fold-operands", "machine-cse"];

/// The passes on generic MIR only run if the compiler uses GlobalISel.
const DEFAULT_PASSES: &str = "legalize-abs-sat,select-abs-sat,peepholes";

/// The flags that select the native passes and their splice points.
#[derive(clap::Args)]
pub struct PlanFlags {
    /// The passes to splice in [default: peepholes, and with GlobalISel also legalize-abs-sat and select-abs-sat; at
    /// -O0, no pass]
    #[arg(long, value_name = "PASSES")]
    pub passes: Vec<String>,
    /// Run PASS (default: all passes without a specific splice point) before LLVM's pass POINT. POINT,1 is its
    /// second instance
    #[arg(long, value_name = "[PASS=]POINT")]
    splice: Vec<PointOverride>,
    /// The passes of LLVM to replace with their native versions [default: all three; with -passes=none, none]
    #[arg(long, value_name = "PASSES", value_delimiter = ',', value_parser = [REPLACEABLE_PASSES[0], REPLACEABLE_PASSES[1], REPLACEABLE_PASSES[2], "none"])]
    replace: Vec<String>,
}

/// A position before an instance of one of LLVM's passes.
#[derive(Clone, PartialEq)]
pub struct SplicePoint {
    pub pass_name: String,
    /// The 0-based instance.
    pub instance: usize,
}

impl SplicePoint {
    pub fn before(pass_name: &str) -> SplicePoint {
        SplicePoint { pass_name: pass_name.to_owned(), instance: 0 }
    }

    /// Returns the passes among `pass_names` that precede this point, or `None` if there is no such point.
    fn find_preceding_passes<'n>(&self, pass_names: &'n [String]) -> Option<&'n [String]> {
        Some(&pass_names[..pass_names.iter().positions(|name| *name == self.pass_name).nth(self.instance)?])
    }
}

/// Formats the point in the syntax of llc's `-stop-before`.
impl fmt::Display for SplicePoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.instance {
            0 => formatter.write_str(&self.pass_name),
            instance => write!(formatter, "{},{instance}", self.pass_name),
        }
    }
}

/// `[PASS=]POINT`: the splice point of one pass, or the default splice point.
#[derive(Clone)]
struct PointOverride {
    pass: Option<String>,
    point: SplicePoint,
}

impl FromStr for PointOverride {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<PointOverride, Self::Err> {
        let (pass, point) = text.split_once('=').map_or((None, text), |(pass, point)| (Some(pass.to_owned()), point));
        let (pass_name, instance) = point.split_once(',').unwrap_or((point, "0"));
        match instance.parse::<u8>() {
            _ if pass_name.is_empty() => Err("it names no pass of llc"),
            Ok(instance) => Ok(PointOverride {
                pass,
                point: SplicePoint { pass_name: pass_name.into(), instance: instance.into() },
            }),
            Err(_) => Err("expected the 0-based instance of llc's pass after the comma"),
        }
    }
}

/// How a hook relates to the pass of LLVM at its splice point.
#[derive(Clone, Copy, PartialEq)]
pub enum HookKind {
    /// It runs before that instance of the pass.
    Insertion,
    /// It runs instead of that instance, because `-passes=` names a pass that belongs there.
    ExplicitReplacement,
    /// It runs instead of every instance, if there is any.
    Replacement,
}

/// The native passes at one splice point.
pub struct Hook {
    pub point: SplicePoint,
    pub kind: HookKind,
    pub pipeline: Pipeline,
    /// Whether `-passes=` names the passes, as opposed to a default.
    pub is_requested: bool,
}

/// The hooks of one compilation.
#[derive(Default)]
pub struct Plan {
    pub hooks: Vec<Hook>,
}

/// Returns the hook position that follows from the properties that `pass` requires and sets, if any.
fn derive_position(pass: &Pass) -> Option<(&'static str, HookKind)> {
    match pass.needs {
        _ if pass.effect.gives.contains(Stage::LEGAL_COPIES) => {
            Some(("si-fix-sgpr-copies", HookKind::ExplicitReplacement))
        }
        needs if needs.contains(Stage::GENERIC | Stage::BANKS) => Some(("instruction-select", HookKind::Insertion)),
        needs if needs.contains(Stage::GENERIC) => Some(("legalizer", HookKind::Insertion)),
        needs if needs.contains(Stage::ALLOCATED) => Some(("si-pre-emit-peephole", HookKind::Insertion)),
        _ => None,
    }
}

impl PlanFlags {
    /// Returns the hooks for a compilation at `opt_level`.
    pub fn create_plan(&self, registry: &Registry, opt_level: u8) -> Result<Plan> {
        let is_default_pipeline = self.passes.is_empty();
        let pipeline_text = if is_default_pipeline { DEFAULT_PASSES.to_owned() } else { self.passes.join(",") };
        let items = Pipeline::parse_items(&pipeline_text, registry)?;
        let steps = items.iter().flat_map(|(item, pipeline)| pipeline.steps().iter().map(move |step| (*item, step)));
        let is_named = |name: &str, (item, step): (&str, &Step)| name == item || name == step.to_string();
        let mut moved_passes = self.splice.iter().flat_map(|entry| &entry.pass);
        if let Some(unused) = moved_passes.find(|name| !steps.clone().any(|step| is_named(name, step))) {
            bail!("--splice moves '{unused}', which is not among the passes");
        }
        let default_point = self.splice.iter().rfind(|entry| entry.pass.is_none()).map_or_else(
            || SplicePoint::before(if opt_level == 0 { UNOPTIMIZED_DEFAULT_POINT } else { DEFAULT_POINT }),
            |entry| entry.point.clone(),
        );

        let mut plan = Plan::default();
        for (item, step) in steps.clone().filter(|_| !is_default_pipeline || opt_level > 0) {
            let is_for_step =
                |entry: &&PointOverride| entry.pass.as_ref().is_some_and(|name| is_named(name, (item, step)));
            let derived = step.collect_passes().into_iter().find_map(derive_position);
            let derived = derived.map(|(pass_name, kind)| (SplicePoint::before(pass_name), kind));
            let (point, kind) = match (self.splice.iter().rfind(is_for_step), derived) {
                (Some(entry), Some(derived)) if derived.0 == entry.point => derived,
                (Some(entry), _) => (entry.point.clone(), HookKind::Insertion),
                (None, derived) => derived.unwrap_or((default_point.clone(), HookKind::Insertion)),
            };
            plan.add_step(point, kind, step, !is_default_pipeline);
        }
        let has_no_steps = steps.count() == 0;
        if has_no_steps {
            plan.hooks.push(Hook {
                point: default_point,
                kind: HookKind::Insertion,
                pipeline: Pipeline::default(),
                is_requested: false,
            });
        }
        for pass_name in REPLACEABLE_PASSES {
            let is_selected =
                if self.replace.is_empty() { !has_no_steps } else { self.replace.iter().any(|name| name == pass_name) };
            let is_replaced = |hook: &Hook| hook.kind != HookKind::Insertion && hook.point.pass_name == pass_name;
            if is_selected && !plan.hooks.iter().any(is_replaced) {
                let pipeline = Pipeline::parse_passes(pass_name, registry)?;
                plan.hooks.push(Hook {
                    point: SplicePoint::before(pass_name),
                    kind: HookKind::Replacement,
                    pipeline,
                    is_requested: false,
                });
            }
        }
        Ok(plan)
    }
}

impl Hook {
    /// Fails if the hook cannot run in a pipeline with `pass_names`. A default hook for generic MIR may be absent.
    fn check_position(&self, pass_names: &[String]) -> Result<()> {
        let has_any = |passes: &[String], names: &[&str]| passes.iter().any(|pass| names.contains(&pass.as_str()));
        let Some(preceding) = self.point.find_preceding_passes(pass_names) else {
            let lacks_global_isel = !has_any(pass_names, &["irtranslator"])
                && self.pipeline.collect_passes().iter().all(|pass| pass.needs.contains(Stage::GENERIC))
                && !self.pipeline.steps().is_empty();
            let hint = if lacks_global_isel { "; it needs -global-isel" } else { "" };
            ensure!(lacks_global_isel && !self.is_requested, "with these flags llc does not run {}{hint}", self.point);
            return Ok(());
        };
        let following = &pass_names[preceding.len()..];
        let selectors = ["amdgpu-isel", "irtranslator"];
        ensure!(has_any(preceding, &selectors) || !has_any(following, &selectors), "there is no MIR yet at that point");
        ensure!(
            !has_any(preceding, &["greedy", "regallocfast", "regallocbasic"])
                || has_any(preceding, &["prologepilog", "prolog-epilog"]),
            "a pass there would invalidate the register allocator's state; choose a point before it or after frame lowering"
        );
        Ok(())
    }
}

impl Plan {
    fn add_step(&mut self, point: SplicePoint, kind: HookKind, step: &Step, is_requested: bool) {
        match self.hooks.iter_mut().find(|hook| hook.point == point) {
            Some(hook) => {
                hook.kind = if kind == HookKind::Insertion { hook.kind } else { kind };
                hook.pipeline = hook.pipeline.steps().iter().chain([step]).cloned().collect();
            }
            None => self.hooks.push(Hook { point, kind, pipeline: Pipeline::from_iter([step.clone()]), is_requested }),
        }
    }

    /// Fails if a hook cannot run in a pipeline with `pass_names`.
    pub fn check_hooks(&self, pass_names: &[String]) -> Result<()> {
        for hook in self.hooks.iter().filter(|hook| hook.kind != HookKind::Replacement) {
            hook.check_position(pass_names)
                .with_context(|| format!("cannot splice passes in before {}", hook.point))?;
        }
        Ok(())
    }

    /// Returns the 1-based rank of each hook in a pipeline with `pass_names`, or 0 for a [`HookKind::Replacement`].
    pub fn rank_hooks(&self, pass_names: &[String]) -> Vec<usize> {
        let find_position = |hook: &Hook| {
            hook.point.find_preceding_passes(pass_names).filter(|_| hook.kind != HookKind::Replacement).map(<[_]>::len)
        };
        let positions: Vec<Option<usize>> = self.hooks.iter().map(find_position).collect();
        let count_up_to = |limit| positions.iter().flatten().filter(|&&position| position <= limit).count();
        positions.iter().map(|position| position.map_or(0, count_up_to)).collect()
    }
}
