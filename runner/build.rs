//! Shortens the start-up of the runner, which takes half of its time on a typical test file.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has_value = |name: &str, value: &str| env::var(name).is_ok_and(|actual| actual.contains(value));
    if has_value("TARGET", "x86_64-unknown-linux-gnu") && !has_value("CARGO_CFG_TARGET_FEATURE", "crt-static") {
        // At a fixed address, the loader need not copy and relocate 30 pages of pointers.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With a static unwinder, it need not load libgcc_s.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
}
