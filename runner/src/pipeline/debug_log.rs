//! Buffers the `log` output of passes per function, so that parallel runs print it in function order.

use std::cell::RefCell;

struct LogCapture {
    passes: Vec<String>,
    text: String,
}

thread_local! {
    static CAPTURE: RefCell<Option<LogCapture>> = const { RefCell::new(None) };
}

struct CaptureLogger;

impl log::Log for CaptureLogger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        CAPTURE.with_borrow(|capture| {
            capture.as_ref().is_some_and(|capture| capture.passes.iter().any(|pass| pass == metadata.target()))
        })
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            append_message(format_args!("{}: {}\n", record.target(), record.args()));
        }
    }

    fn flush(&self) {}
}

/// Appends `text` to the current thread's capture buffer, if a capture is active.
pub fn append_message(text: std::fmt::Arguments) {
    let text = text.to_string();
    CAPTURE.with_borrow_mut(|capture| capture.iter_mut().for_each(|capture| capture.text += &text));
}

/// Runs `callback` and returns its result with the text captured on this thread: the log records of `passes`, and
/// every [`append_message`].
pub fn capture_log<R>(passes: &[String], callback: impl FnOnce() -> R) -> (R, String) {
    // `set_logger` fails only if a logger is already installed: this one, or the embedding program's.
    if !passes.is_empty() && log::set_logger(&CaptureLogger).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
    CAPTURE.set(Some(LogCapture { passes: passes.to_vec(), text: String::new() }));
    (callback(), CAPTURE.take().map(|capture| capture.text).unwrap_or_default())
}
