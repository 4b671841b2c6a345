//! Measures the cost of functions after the rest of llc's pipeline.

use anyhow::{Context, Result};
use mir::Function;
use mir::analysis::RegPressure;
use mir::target::{Flag, Subtarget};
use rustc_hash::FxHashMap;

use super::objective::{Measurement, Objective};
use crate::llc::{Llc, Module};

/// The part of llc's pipeline from `start_pass` on.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    pub llc: &'a Llc,
    pub start_pass: &'a str,
}

/// Wait, hint and padding instructions, which are not counted because pass order does not determine them.
const IGNORED_MNEMONIC_PREFIXES: [&str; 5] = ["s_wait", "s_nop", "s_delay_alu", "s_clause", "s_code_end"];

impl Backend<'_> {
    /// Measures the final code of each of `functions`, which belong to `module`.
    pub fn measure_final_code(
        self,
        module: &Module,
        functions: &[Function],
        objective: Objective,
    ) -> Result<Vec<Measurement>> {
        let start_flag = format!("-start-before={}", self.start_pass);
        let is_generic =
            functions.iter().flat_map(Function::iter_all_instrs).any(|instr| instr.has_property(Flag::Generic));
        let mut arguments = vec![start_flag.as_str()];
        arguments.extend(is_generic.then_some("-global-isel"));
        let assembly = self.llc.run_on_functions(module, functions, &arguments)?.into_text()?;
        let sections = assembly.split("; -- Begin function ").skip(1);
        let by_name: FxHashMap<_, _> = sections.filter_map(|section| section.split_once('\n')).collect();
        let measure_function = |func: &Function| {
            // A leading `\01` suppresses mangling, and is not part of the symbol.
            let code = by_name
                .get(func.name.trim_start_matches('\u{1}'))
                .with_context(|| format!("llc emitted no code for '{}'", func.name));
            Ok(measure_assembly(code?, &func.subtarget, objective))
        };
        let mut measurements: Vec<Measurement> = functions.iter().map(measure_function).collect::<Result<_>>()?;
        if objective == Objective::Cycles {
            // Assembly has neither cycle costs nor loop structure, so those come from the final MIR.
            arguments.push("-stop-after=branch-relaxation");
            let final_functions = self.llc.transform_functions(module, functions, &arguments)?.functions;
            for (measurement, func) in measurements.iter_mut().zip(final_functions) {
                measurement.cost = objective.compute_cost(func);
            }
        }
        Ok(measurements)
    }
}

fn measure_assembly(assembly: &str, subtarget: &Subtarget, objective: Objective) -> Measurement {
    let is_counted = |mnemonic: &&str| {
        mnemonic.contains('_') && IGNORED_MNEMONIC_PREFIXES.iter().all(|prefix| !mnemonic.starts_with(prefix))
    };
    let statements = assembly.lines().filter_map(|line| line.strip_prefix('\t')?.split(' ').next());
    let mnemonics =
        statements.filter(|mnemonic| mnemonic.starts_with(|first: char| first.is_ascii_lowercase())).filter(is_counted);
    let parse_statistic = |label: &str| {
        let value = assembly.lines().find_map(|line| line.strip_prefix(label))?;
        value.trim_start_matches([' ', '>', '=']).parse::<u32>().ok()
    };
    // A count that depends on an external callee is an expression, whose first operand is the function's own count.
    let parse_own_count =
        |symbol: &str| assembly.split_once(&format!("{symbol}, max("))?.1.split_once(',')?.0.parse().ok();
    let [vgprs, agprs, sgprs] =
        [("; NumVgprs:", ".num_vgpr"), ("; NumAgprs:", ".num_agpr"), ("; TotalNumSgprs:", ".numbered_sgpr")]
            .map(|(label, symbol)| parse_statistic(label).or_else(|| parse_own_count(symbol)).unwrap_or(0));
    let cost = match objective {
        Objective::Instructions | Objective::Cycles => mnemonics.count() as u64,
        Objective::VectorInstructions => mnemonics.filter(|mnemonic| mnemonic.starts_with("v_")).count() as u64,
        Objective::Bytes => parse_statistic("; codeLenInByte").unwrap_or(0).into(),
        Objective::Pressure => u64::from(vgprs + agprs),
        Objective::ScalarPressure => sgprs.into(),
    };
    // llc prints the occupancy only for a kernel. With such a callee it is an expression, whose fifth operand is the
    // limit that LDS and the workgroup size set.
    let parse_limit = || assembly.split_once("; Occupancy: occupancy(")?.1.split(", ").nth(4)?.parse().ok();
    let register_limit = RegPressure { sgprs, vgprs, agprs }.compute_occupancy(subtarget) as u32;
    let occupancy =
        parse_statistic("; Occupancy:").unwrap_or_else(|| register_limit.min(parse_limit().unwrap_or(u32::MAX)));
    Measurement { cost, vgprs: vgprs + agprs, sgprs, occupancy }
}

#[cfg(test)]
mod tests {
    use mir::target::{Os, Subtarget};

    use super::{Objective, measure_assembly};

    #[test]
    fn reads_register_usage_with_and_without_external_callee() {
        let subtarget = Subtarget::new(Default::default(), Os::Unknown, "gfx900", "").unwrap();
        let measure_usage = |assembly| {
            let usage = measure_assembly(assembly, &subtarget, Objective::Instructions);
            [usage.vgprs, usage.sgprs, usage.occupancy]
        };
        assert_eq!(measure_usage("; TotalNumSgprs: 20\n; NumVgprs: 7\n; Occupancy: 8\n"), [7, 20, 8]);
        let with_callee = "\t.set f.num_vgpr, max(43, g.num_vgpr)\n\t.set f.numbered_sgpr, max(68, g.numbered_sgpr)\n\
                           ; NumVgprs: f.num_vgpr\n; Occupancy: occupancy(10, 4, 256, 8, 9, 1, 1)\n";
        assert_eq!(measure_usage(with_callee), [43, 68, 5]);
        assert_eq!(measure_usage("; Occupancy: occupancy(10, 4, 256, 8, 2, 1, 1)\n"), [0, 0, 2]);
    }
}
