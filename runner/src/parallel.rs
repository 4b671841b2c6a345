//! Order-preserving parallel maps.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::Mutex;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use crate::allocator;

/// Maps `callback` over `items` on `jobs` threads (default: one per core). A single item runs on the calling thread.
pub fn map_items<T: Sync, R: Send>(
    items: &[T],
    jobs: Option<NonZeroUsize>,
    callback: impl Fn(&T) -> R + Sync,
) -> Result<Vec<R>> {
    if let [item] = items {
        return Ok(vec![callback(item)]);
    }
    let results: Vec<_> = items.iter().map(|_| Mutex::new(None)).collect();
    run_jobs(items.len(), jobs, &|index| *results[index].lock().unwrap() = Some(callback(&items[index])))?;
    Ok(results.into_iter().map(|result| result.into_inner().unwrap().expect("every job has run")).collect())
}

/// Like [`map_items`], but starts the items with the highest `estimate_cost` first, so that the threads finish together.
pub fn map_items_by_cost<T: Sync, R: Send, C: Ord>(
    items: &[T],
    jobs: Option<NonZeroUsize>,
    estimate_cost: impl Fn(&T) -> C,
    callback: impl Fn(&T) -> R + Sync,
) -> Result<Vec<R>> {
    let indices = (0..items.len()).sorted_by_cached_key(|&index| Reverse(estimate_cost(&items[index]))).collect_vec();
    let results = map_items(&indices, jobs, |&index| callback(&items[index]))?;
    Ok(indices.iter().zip(results).sorted_unstable_by_key(|entry| entry.0).map(|entry| entry.1).collect())
}

/// Starts `thread_count` threads, or by default one for each core.
pub fn create_thread_pool(thread_count: Option<NonZeroUsize>) -> Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(thread_count.map_or(0, NonZeroUsize::get));
    // A thread that allocates little must not occupy a huge page.
    Ok(builder.start_handler(|_| allocator::advise_huge_pages(false)).build()?)
}

/// Calls `job` with each index below `count` on `thread_count` threads. Not generic, so that rayon's scheduler is
/// compiled once for all callers.
fn run_jobs(count: usize, thread_count: Option<NonZeroUsize>, job: &(dyn Fn(usize) + Sync)) -> Result<()> {
    let pool = create_thread_pool(thread_count)?;
    // Items differ a thousandfold in size, so each thread takes one at a time, in order.
    pool.install(|| (0..count).par_bridge().for_each(job));
    Ok(())
}

/// Maps `callback` over mutable `items` on the current thread pool.
pub fn map_items_mut<T: Send, R: Send>(items: &mut [T], callback: impl Fn(&mut T) -> R + Sync) -> Vec<R> {
    items.par_iter_mut().with_max_len(1).map(&callback).collect()
}
