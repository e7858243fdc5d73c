//! State that lives as long as the module.

use std::cell::RefCell;

/// A value that only code running under the host's global lock may touch, which is all but the `free` callback.
pub struct Global<T>(RefCell<T>);

// SAFETY: the host's lock serialises every access.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// `access` must not make a host call that can call back into the module, such as opening a key.
    #[inline]
    pub fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
        access(&mut self.0.borrow_mut())
    }

    pub fn set(&self, value: T) {
        self.0.replace(value);
    }
}

impl<T: Copy> Global<T> {
    #[inline]
    pub fn get(&self) -> T {
        *self.0.borrow()
    }
}
