//! Calls back from inside a sort, below frames of Rust's own library.
use std::ffi::c_void;

#[no_mangle]
pub extern "C" fn relay(callback: extern "C" fn(*mut c_void), argument: *mut c_void) -> i64 {
    let mut names: Vec<String> = (0..4).map(|number| format!("{:x}", 77 - number)).collect();
    names.sort_by(|left, right| {
        callback(argument);
        left.cmp(right)
    });
    names.len() as i64
}
