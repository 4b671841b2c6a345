//! Tunes glibc's allocator. With its defaults, page faults take a fifth of the time on a large file.

pub use platform::{advise_huge_pages, retain_freed_memory};

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod platform {
    const RETAINED_BYTES: usize = 32 << 20;
    const HUGE_PAGE_BYTES: usize = 2 << 20;

    /// Makes the allocator keep freed memory, instead of returning each function's arrays to the kernel.
    pub fn retain_freed_memory() {
        for parameter in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD, libc::M_TOP_PAD] {
            // SAFETY: `mallopt` only sets a parameter, and takes the allocator's lock to do so.
            unsafe { libc::mallopt(parameter, RETAINED_BYTES as libc::c_int) };
        }
    }

    /// Requests huge pages for the memory that this thread allocates next, from the next aligned address on. With
    /// `skip_to_huge_page`, the addresses before that one are never used: a huge page costs as much as 35 page faults.
    pub fn advise_huge_pages(skip_to_huge_page: bool) {
        // The buffer is never written. Later allocations reuse its addresses, which keep the advice.
        let mut buffer = Vec::<u8>::with_capacity(RETAINED_BYTES - HUGE_PAGE_BYTES);
        let memory = buffer.spare_capacity_mut();
        let start = memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE_BYTES;
        let pages = &mut memory[start..][..RETAINED_BYTES - 2 * HUGE_PAGE_BYTES];
        // SAFETY: the range is within `buffer`, and this advice does not change its contents.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_HUGEPAGE) };
        if skip_to_huge_page {
            buffer.shrink_to(start);
            std::mem::forget(std::hint::black_box(buffer));
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod platform {
    pub fn retain_freed_memory() {}

    pub fn advise_huge_pages(_skip_to_huge_page: bool) {}
}
