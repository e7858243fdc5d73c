//! Takes all memory from the host, so that `maxmemory` counts it.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;

/// All that some builds of the host's allocator promise.
const HOST_ALIGN: usize = 8;

struct HostAllocator;

#[global_allocator]
static ALLOCATOR: HostAllocator = HostAllocator;

// SAFETY: the host's allocator is thread-safe, and aborts rather than return null. A block that needs more alignment
// than it promises is cut from a larger one, whose address is kept in the word before it.
unsafe impl GlobalAlloc for HostAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above; the gap before an aligned block is a multiple of a word, and not empty.
        unsafe {
            if layout.align() <= HOST_ALIGN {
                return api!(RedisModule_Alloc(layout.size())).cast();
            }
            let outer: *mut u8 = api!(RedisModule_Alloc(layout.size() + layout.align())).cast();
            let block = outer.add(layout.align() - outer.addr() % layout.align());
            block.cast::<*mut u8>().sub(1).write(outer);
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the reverse of `alloc`.
        unsafe {
            let outer = if layout.align() <= HOST_ALIGN { block } else { block.cast::<*mut u8>().sub(1).read() };
            api!(RedisModule_Free(outer.cast()));
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and the new size.
        unsafe {
            if layout.align() <= HOST_ALIGN {
                return api!(RedisModule_Realloc(block.cast(), size)).cast();
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
            self.dealloc(block, layout);
            moved
        }
    }
}
