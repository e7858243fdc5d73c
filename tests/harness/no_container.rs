//! Stands in for `container.rs` when the `container` feature, which is slow to compile, is off.

use std::path::Path;

pub(super) struct Container;

impl Container {
    pub fn start(image: &str, _: u16, _: Option<&Path>, _: Vec<String>) -> Container {
        panic!("testing in {image} needs `--features container`")
    }

    pub fn is_running(&self) -> bool {
        unreachable!("none can be started")
    }

    pub fn log(&self) -> Vec<u8> {
        unreachable!("none can be started")
    }
}
