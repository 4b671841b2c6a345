//! Detection of a pass that does not terminate.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use rustc_hash::FxHashMap;

/// The time after which a call is considered not to terminate. Passes take milliseconds on the inputs of the fuzzer.
pub(super) const TIMEOUT_SECONDS: u32 = 10;

type TimeoutHandler = Box<dyn FnOnce() + Send>;

/// A thread that calls a handler when a watched call exceeds [`TIMEOUT_SECONDS`].
pub(super) struct Watchdog {
    /// The age in seconds and the handler of each thread's current call.
    calls: Arc<Mutex<FxHashMap<ThreadId, (u32, TimeoutHandler)>>>,
}

impl Watchdog {
    pub fn start_thread() -> Watchdog {
        let watchdog = Watchdog { calls: Arc::default() };
        let weak_calls = Arc::downgrade(&watchdog.calls);
        // Counting sleeps, unlike reading the clock, ignores the time for which the process is suspended.
        thread::spawn(move || {
            while let Some(calls) = weak_calls.upgrade() {
                thread::sleep(Duration::from_secs(1));
                let mut calls = calls.lock().expect("no thread panics with the lock");
                calls.values_mut().for_each(|(age, _)| *age += 1);
                calls.extract_if(|_, (age, _)| *age > TIMEOUT_SECONDS).for_each(|(_, (_, handler))| handler());
            }
        });
        watchdog
    }

    /// Calls `callback`. If it takes too long, the watchdog's thread calls `handler`.
    pub fn watch_call<R>(&self, handler: TimeoutHandler, callback: impl FnOnce() -> R) -> R {
        let lock_calls = || self.calls.lock().expect("no thread panics with the lock");
        lock_calls().insert(thread::current().id(), (0, handler));
        let result = callback();
        lock_calls().remove(&thread::current().id());
        result
    }
}
