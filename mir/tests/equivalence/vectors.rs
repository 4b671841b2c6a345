//! Runs `vectors.txt`.

use itertools::Itertools;
use mir::equivalence::{Inputs, Program, RunOptions, iter_lanes};
use mir::target::{PhysReg, reg};

use crate::support::parse_test_function;

/// Parses `NAME=VALUE,... NAME=VALUE,...` into registers with their per-lane values.
fn parse_register_values(text: &str) -> Vec<(PhysReg, Vec<u128>)> {
    let parse_value = |text: &str| match text.parse::<f32>() {
        Ok(float) if text.contains('.') => float.to_bits().into(),
        _ => u128::from_str_radix(text, 16).unwrap_or_else(|_| panic!("invalid value '{text}'")),
    };
    let parse_assignment = |assignment: &str| {
        let (name, values) = assignment.split_once('=').unwrap();
        (PhysReg::from_name(name).unwrap(), values.split(',').map(parse_value).collect())
    };
    text.split_whitespace().map(parse_assignment).collect()
}

/// Executes one test vector, and returns a description of its first mismatch, if any.
fn run_test_vector(cpu: &str, code: &str, case: &str) -> Vec<String> {
    let (initial_values, expected) = case
        .split_once("=>")
        .map(|(initial_values, expected)| (parse_register_values(initial_values), parse_register_values(expected)))
        .unwrap();
    let implicit_uses = expected.iter().map(|(reg, _)| format!(", implicit ${reg}")).join("");
    let body = format!("{}\n$exec_lo = S_MOV_B32 15\nS_ENDPGM 0{implicit_uses}", code.replace(';', "\n"));
    let mut inputs = Inputs { exec: Some(0xf), ..Inputs::from_seed(3) };
    for (register, values) in initial_values {
        match register {
            reg::EXEC => inputs.exec = Some(values[0] as u64),
            _ => inputs.set_register(register, &values),
        }
    }
    let run = Program::new(&parse_test_function(cpu, "", &body)).execute_function(&inputs, &RunOptions::default());
    let lane_expectations = expected.iter().cartesian_product(iter_lanes(0xf).collect_vec());
    let find_mismatch = |((register, values), lane): (&(PhysReg, Vec<u128>), usize)| {
        let actual = run.get_result_register(*register, lane).unwrap();
        (actual.get_defined_value() != Some(values[lane % values.len()]))
            .then(|| format!("{code}\n{case}\n  lane {lane} of {register} is {actual}"))
    };
    lane_expectations.filter_map(find_mismatch).take(1).collect()
}

#[test]
fn matches_isa_pseudocode_on_test_vectors() {
    let (mut cpu, mut code, mut mismatches, mut count) = ("", "", Vec::new(), 0);
    for line in include_str!("vectors.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line {
            _ if line.starts_with("gfx") => cpu = line,
            _ if line.starts_with(' ') => {
                mismatches.extend(run_test_vector(cpu, code, line));
                count += 1;
            }
            _ => code = line,
        }
    }
    assert!(count > 100 && mismatches.is_empty(), "{}", mismatches.join("\n"));
}
