//! The `runner` program.

fn main() -> std::process::ExitCode {
    runner::main(&passes::Registry::builtin())
}
