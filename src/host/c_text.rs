//! The C library's view of a string, which `SORT` has always had.

use std::cmp::Ordering;
use std::ptr::null_mut;

use super::Arg;

// SAFETY, for each call below: the host ends every string with a NUL, past its length.

/// `None` unless all of the text is a number in range.
pub fn to_double(text: Arg) -> Option<f64> {
    let mut end = null_mut();
    unsafe {
        *libc::__errno_location() = 0;
        let number = libc::strtod(text.bytes().as_ptr().cast(), &mut end);
        (*end == 0 && *libc::__errno_location() != libc::ERANGE && !number.is_nan()).then_some(number)
    }
}

/// The order of the server's locale.
pub fn collate(a: Arg, b: Arg) -> Ordering {
    unsafe { libc::strcoll(a.bytes().as_ptr().cast(), b.bytes().as_ptr().cast()) }.cmp(&0)
}
