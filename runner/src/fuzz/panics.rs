//! Catching panics, and reporting the current case in a build in which a panic aborts the process.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// Receives the message of a panic that aborts the process.
pub(super) type AbortHandler = Box<dyn FnOnce(&str) + Send>;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static PANIC_MESSAGE: Cell<String> = const { Cell::new(String::new()) };
    static ABORT_HANDLER: RefCell<Option<AbortHandler>> = const { RefCell::new(None) };
}

/// Calls `callback`. If it panics, returns the location and the message instead of printing them.
pub(super) fn catch_panic<R>(callback: impl FnOnce() -> R) -> Result<R, String> {
    install_panic_hook();
    let was_catching = IS_CATCHING.replace(cfg!(panic = "unwind"));
    let result = panic::catch_unwind(AssertUnwindSafe(callback));
    IS_CATCHING.set(was_catching);
    result.map_err(|_| PANIC_MESSAGE.take())
}

/// Calls `callback`. If it panics in a build with `panic = "abort"`, calls the result of `create_handler` first.
pub(super) fn with_abort_handler<R>(create_handler: impl FnOnce() -> AbortHandler, callback: impl FnOnce() -> R) -> R {
    install_panic_hook();
    let previous_handler = ABORT_HANDLER.replace(cfg!(panic = "abort").then(create_handler));
    let result = callback();
    ABORT_HANDLER.set(previous_handler);
    result
}

/// Installs a hook that forwards to the previous one outside of the functions above.
fn install_panic_hook() {
    static INSTALLATION: Once = Once::new();
    INSTALLATION.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| match ABORT_HANDLER.take() {
            Some(handler) => handler(&info.to_string()),
            None if IS_CATCHING.get() => PANIC_MESSAGE.set(info.to_string()),
            None => previous_hook(info),
        }));
    });
}
