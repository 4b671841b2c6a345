//! Runs the passes on many generated functions, and saves each failure as a reduced test.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use mir_tests::differential::{DifferentialTest, TestResults};
use rayon::prelude::*;

/// Run every pass on random functions, and check its output with the verifier and the interpreter.
#[derive(Parser)]
struct Options {
    /// The number of functions to generate.
    #[arg(long, default_value_t = 100_000)]
    count: u64,
    /// The seed of the first function.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Test only these passes or pipelines.
    #[arg(long, value_delimiter = ',')]
    passes: Vec<String>,
    /// The output directory for reproducers of failures.
    #[arg(long, default_value = "target/failures")]
    failures: PathBuf,
    /// Print the functions instead of testing them.
    #[arg(long)]
    print: bool,
}

/// The run stops after this many failures, because reduction is slow and further ones are mostly duplicates.
const MAX_FAILURES: usize = 20;
const BATCH_SIZE: u64 = 200;

fn main() -> std::io::Result<ExitCode> {
    let options = Options::parse();
    let end_seed = options.seed + options.count;
    if options.print {
        for sample in (options.seed..end_seed).map(runner::fuzz::generate::generate_sample) {
            print!("# -mcpu={} -mattr={}\n{}", sample.target.cpu, sample.target.features, sample.func);
        }
        return Ok(ExitCode::SUCCESS);
    }
    let differential_test = DifferentialTest::new(&passes::Registry::builtin(), &options.passes);
    let (mut results, mut next_seed) = (TestResults::default(), options.seed);
    while next_seed < end_seed && results.failures.len() < MAX_FAILURES {
        let seeds = next_seed..end_seed.min(next_seed + BATCH_SIZE);
        next_seed = seeds.end;
        results = results.merge_results(
            seeds
                .into_par_iter()
                .map(|seed| differential_test.run_seed(seed))
                .reduce(TestResults::default, TestResults::merge_results),
        );
    }

    for (pass, statistics) in &results.statistics {
        println!(
            "{pass:28} {:7} run {:7} changed {:5} undecided",
            statistics.run_count, statistics.changed_count, statistics.undecided_count
        );
    }
    for failure in &results.failures {
        std::fs::create_dir_all(&options.failures)?;
        let path = options.failures.join(format!("{}-{}.mir", failure.pass, failure.seed));
        std::fs::write(&path, &failure.reproducer)?;
        println!("{}: {}", path.display(), failure.reproducer.lines().nth(1).unwrap_or(""));
    }
    println!("{} passed, {} failed", next_seed - options.seed - results.failures.len() as u64, results.failures.len());
    Ok(if results.failures.is_empty() && !results.statistics.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
