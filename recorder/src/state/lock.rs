//! The lock around the recorder's state.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct Lock<T>(Mutex<T>);
pub type Guard<'a, T> = MutexGuard<'a, T>;

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
