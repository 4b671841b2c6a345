//! `runner exec`: interpret one function on a wave.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use itertools::{AllEqualValueError, Itertools};
use mir::equivalence::{
    Bits, Event, EventKind, Input, Inputs, Program, RunOptions, TerminationReason, TraceStep, Word, iter_lanes,
};
use mir::target::reg;
use mir::{Function, format_suggestion};

use super::table::{Command, CommandTable};
use crate::Session;
use crate::input::{self, Source, TargetFlags};
use crate::replay::SccCopyFlag;

/// Execute one function on a wave, and print its stores, calls and results.
///
/// Unspecified inputs are generated from the seed. An undefined digit is printed as '?'. The exit status is 0
/// if the function finished, 2 for invalid input or usage, and 3 if execution stopped early.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  runner exec -mcpu=gfx900 x.mir
  runner exec x.mir -function=add -exec=0xf -set vgpr0=1,2,3,4 -set sgpr0=-1 -trace
  runner exec x.mir -set sgpr4_sgpr5=0x1000 -set global:0x1000=7,1.5 -lane=3"
)]
pub struct Exec {
    /// The .mir file, or - for standard input.
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// The function to execute, if the file has several.
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Execute every function, on the same inputs.
    #[arg(long, conflicts_with = "function")]
    all: bool,
    /// The seed for unspecified inputs. 0 generates small integers in all lanes, and 1 generates floats.
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// The initial EXEC mask.
    #[arg(long, value_name = "MASK", value_parser = parse_unsigned::<u64>, allow_hyphen_values = true)]
    exec: Option<u64>,
    /// Set the per-lane values of a register, repeated cyclically, or fill global:, local: or private:ADDRESS with
    /// dwords. A value is decimal, 0x hexadecimal, or a float such as 1.5.
    #[arg(long, value_name = "INPUT=VALUE,...")]
    set: Vec<String>,
    /// Constants toward which generated inputs are biased.
    #[arg(long, value_name = "VALUE,...", value_delimiter = ',', value_parser = parse_unsigned::<u32>, allow_hyphen_values = true)]
    constants: Vec<u32>,
    /// Print only this lane.
    #[arg(long, value_name = "N")]
    lane: Option<u32>,
    /// Print each executed instruction with its results.
    #[arg(long)]
    trace: bool,
    /// Treat poison as undefined, such as an overflow under nuw or a divergent value in an SGPR.
    #[arg(long)]
    poison: bool,
    /// The maximum number of instructions to execute. The default is 50000, plus 20 per instruction of the function.
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,
    #[command(flatten)]
    scc_copy: SccCopyFlag,
    #[command(flatten)]
    target: TargetFlags,
}

/// Parses `text` as an integer or a float, and returns its bit pattern of width `bits`.
fn parse_number(text: &str, bits: u32) -> Result<u128> {
    let text = text.trim();
    let integer = match text.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(digits, 16).ok(),
        None => text.parse::<u128>().ok(),
    };
    let mask = mir::semantics::get_low_bits_mask(bits);
    match (integer, text.parse::<i128>(), text.parse::<f64>()) {
        (Some(value), ..) if value <= mask => Ok(value),
        (None, Ok(value), _) if mir::semantics::sign_extend(value as u128, bits) == value => Ok(value as u128 & mask),
        (Some(_), ..) | (_, Ok(_), _) => bail!("{text} does not fit in {bits} bits"),
        (.., Ok(float)) if matches!(bits, 32 | 64) => Ok(mir::semantics::encode_float(float, bits).into()),
        _ => bail!("'{text}' is not a number"),
    }
}

fn parse_unsigned<T: TryFrom<u128>>(text: &str) -> Result<T> {
    T::try_from(parse_number(text, 8 * size_of::<T>() as u32)?).ok().context("the number is too large")
}

impl Command for Exec {
    const ERROR_STATUS: u8 = 2;
    const ALLOWED_IN_RUN_LINES: bool = true;

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        let inputs = self.build_inputs()?;
        let source = Source::read_file(&self.input, session)?;
        let functions =
            input::Input::process_source(&source, &self.target, session, |input, _| input.map_functions(Ok))?;
        let (out, mut status) = (&mut std::io::BufWriter::new(&mut *session.stdout), 0);
        for func in self.select_functions(&functions, &source)? {
            if self.run_function(func, &inputs, out)? != TerminationReason::Finished {
                status = 3;
            }
        }
        out.flush()?;
        Ok(status)
    }
}

impl Exec {
    fn run_function(&self, func: &Function, inputs: &Inputs, out: &mut dyn Write) -> Result<TerminationReason> {
        let wave_size = func.subtarget.get_wave_size();
        if let Some(lane) = self.lane.filter(|&lane| lane >= wave_size) {
            bail!("there is no lane {lane}: the wave size is {wave_size}");
        }
        let printed_lanes = self.lane.map_or(u64::MAX, |lane| 1 << lane);
        let exec = inputs.compute_active_lanes(wave_size);
        if exec == 0 {
            bail!("-exec leaves none of the wave's {wave_size} lanes active");
        }
        let fuel = self.fuel.unwrap_or(50_000 + 20 * func.count_instrs() as u64);
        let options = RunOptions {
            fuel,
            models_poison: self.poison,
            scc_copy: self.scc_copy.get_semantics(),
            ..RunOptions::default()
        };
        let program = Program::new(func);

        let run = program.execute_function(inputs, &options);
        writeln!(out, "inputs of {}:\n  exec = {exec:#x}", func.name)?;
        for (input, dword) in &run.inputs {
            writeln!(out, "  {input} = {}", format_lane_values(std::slice::from_ref(dword), 32, exec & printed_lanes))?;
        }
        if self.trace {
            let mut write_result = writeln!(out, "trace:");
            program.execute_with_trace(inputs, &options, &mut |step| {
                if write_result.is_ok() {
                    write_result = print_step(&step, printed_lanes, out);
                }
            });
            write_result?;
        }
        run.events.iter().try_for_each(|event| print_event(func, event, printed_lanes, out))?;
        let format_location = |id| format!("line {} ({})", func.get_instr(id).line(), func.get_instr(id).opcode());
        let termination_text = match run.termination {
            TerminationReason::Finished => "finished".to_owned(),
            TerminationReason::OutOfFuel => "ran out of fuel".to_owned(),
            TerminationReason::Undefined(id) => {
                format!("stopped at {}, where a branch or address is undefined,", format_location(id))
            }
            TerminationReason::Unsupported(id) => {
                format!("stopped at {}, which the interpreter cannot follow,", format_location(id))
            }
            TerminationReason::Malformed(id) => {
                format!("stopped at {}, which has an unsupported operand,", format_location(id))
            }
            TerminationReason::TooLarge(id) => {
                format!("stopped at {}, which has a register too large for the interpreter,", format_location(id))
            }
        };
        writeln!(out, "{termination_text} after {} instructions", run.step_count)?;
        Ok(run.termination)
    }

    fn build_inputs(&self) -> Result<Inputs> {
        let mut inputs = Inputs { exec: self.exec, constants: self.constants.clone(), ..Inputs::from_seed(self.seed) };
        for assignment in &self.set {
            apply_input_assignment(&mut inputs, assignment).with_context(|| format!("in -set {assignment}"))?;
        }
        Ok(inputs)
    }

    fn select_functions<'f>(&self, functions: &'f [Function], source: &Source) -> Result<&'f [Function]> {
        let iter_names = || functions.iter().map(|func| func.name.as_str());
        let index = match (&self.function, functions.len()) {
            (Some(requested_name), _) => iter_names().position(|name| name == requested_name).with_context(|| {
                let suggestion = format_suggestion(requested_name, iter_names());
                format!("{} has no function '{requested_name}'{suggestion}", source.name)
            })?,
            (None, 1) => 0,
            (None, 0) => bail!("{} has no machine function", source.name),
            (None, _) if self.all => return Ok(functions),
            (None, count) => {
                let examples = iter_names().take(5).join(", ");
                bail!("{} has {count} functions; choose one with -function, such as {examples}", source.name)
            }
        };
        Ok(&functions[index..=index])
    }
}

/// Parses the `-set` value `assignment` and records it in `inputs`.
fn apply_input_assignment(inputs: &mut Inputs, assignment: &str) -> Result<()> {
    let (name, values) = assignment.split_once('=').context("there is no '='")?;
    let parse_numbers = |bits| values.split(',').map(|value| parse_number(value, bits)).collect::<Result<Vec<_>>>();
    let parse_dwords = || values.split(',').map(parse_unsigned::<u32>).collect::<Result<Vec<_>>>();
    match name.parse().map_err(anyhow::Error::msg)? {
        Input::Register(reg) if reg.overlaps_reg(reg::EXEC) => bail!("EXEC is given with -exec"),
        Input::Register(reg::SCC) => inputs.set_register(reg::SCC, &parse_numbers(1)?),
        Input::Register(reg::MODE) => inputs.set_input(Input::Register(reg::MODE), parse_dwords()?),
        Input::Register(reg) if !(32..=128).contains(&reg.get_bit_width()) => {
            bail!("only registers of 32 to 128 bits can be set")
        }
        Input::Register(reg) => inputs.set_register(reg, &parse_numbers(reg.get_bit_width())?),
        Input::Memory(space, address) => inputs.set_memory(space, address, &parse_dwords()?),
        input => inputs.set_input(input, parse_dwords()?),
    }
    Ok(())
}

/// Formats one value if it is uniform across `lanes`, and otherwise `[lane] value` for each lane.
fn format_lane_values(dwords: &[Word], bits: u32, lanes: u64) -> String {
    let format_lane = |lane: usize| {
        let chunks = dwords.chunks(4).zip(0..).map(|(chunk, index)| {
            let chunk = Bits::from_words(chunk, lane);
            chunk.truncate(chunk.width.min(bits - 128 * index))
        });
        chunks.collect_vec().into_iter().rev().join(":")
    };
    match iter_lanes(lanes).map(format_lane).all_equal_value() {
        Ok(value) => value,
        Err(AllEqualValueError(None)) => format_lane(0),
        Err(_) => iter_lanes(lanes).map(|lane| format!("[{lane}] {}", format_lane(lane))).join(" "),
    }
}

fn print_step(step: &TraceStep, printed_lanes: u64, out: &mut dyn Write) -> std::io::Result<()> {
    writeln!(out, "{:6}  {}", step.instr.line(), step.instr)?;
    for (reg, dwords) in step.results {
        let value = format_lane_values(dwords, 32 * dwords.len() as u32, step.exec & printed_lanes);
        writeln!(out, "          {} = {value}", step.instr.func.format_operand(reg.as_use()))?;
    }
    Ok(())
}

fn print_event(func: &Function, event: &Event, printed_lanes: u64, out: &mut dyn Write) -> std::io::Result<()> {
    let lanes = event.lanes & printed_lanes;
    let location = event.instr.map_or("the end".to_owned(), |id| format!("line {}", func.get_instr(id).line()));
    let name = match event.kind {
        _ if lanes == 0 => return Ok(()),
        EventKind::LaneStore(..) => "store",
        EventKind::Effect(name) | EventKind::MemoryOrdering(name) => name,
        EventKind::UnavailableOpcode(name) => &format!("unavailable opcode {name}"),
        EventKind::Result => "result",
    };
    writeln!(out, "{name} at {location}, in lanes {:#x}:", event.lanes)?;
    if let EventKind::LaneStore(..) = event.kind {
        let mut stores = iter_lanes(lanes).filter_map(|lane| event.get_lane_store(lane));
        return stores.try_for_each(|store| {
            writeln!(out, "  [{}] {}:{:#x} = {}", store.lane, store.space.as_str(), store.address, store.data)
        });
    }
    event.values.iter().try_for_each(|(label, dword)| {
        writeln!(out, "  {label} = {}", format_lane_values(std::slice::from_ref(dword), 32, lanes))
    })
}
