//! Time limits, interruption and progress output for commands that search until they are stopped.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::SIGINT;

/// The status that a shell reports for a process terminated by SIGINT.
pub const INTERRUPTED_STATUS: u8 = 130;

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds = units
        .iter()
        .find_map(|(unit, seconds_per_unit)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * seconds_per_unit));
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "expected a duration such as 30, 500ms, 90s or 2m".to_owned())
}

/// Makes the first SIGINT set `interrupted`, and the second terminate the process.
pub fn install_interrupt_handler(interrupted: &Arc<AtomicBool>) -> Result<()> {
    let signal_received = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, signal_received.clone())?;
    for flag in [signal_received, interrupted.clone()] {
        signal_hook::flag::register(SIGINT, flag)?;
    }
    Ok(())
}

pub fn create_progress_bar(is_visible: bool) -> Result<ProgressBar> {
    create_indicator(is_visible, "{elapsed:>4} [{bar:30}] {percent:>3}% {wide_msg}")
}

/// Like [`create_progress_bar`], for work of unknown length.
pub fn create_spinner(is_visible: bool) -> Result<ProgressBar> {
    create_indicator(is_visible, "{elapsed:>4} {wide_msg}")
}

fn create_indicator(is_visible: bool, template: &str) -> Result<ProgressBar> {
    if !is_visible {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template(template)?.progress_chars("=> ");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(250));
    Ok(bar)
}
