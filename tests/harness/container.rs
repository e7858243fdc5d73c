//! A server in a stock image, with nothing mounted but the module.

use std::path::Path;

use testcontainers::core::{AccessMode, IntoContainerPort, Mount};
use testcontainers::runners::SyncRunner;
use testcontainers::{GenericImage, ImageExt};

const MODULE_INSIDE: &str = "/hfe/libhfe.so";

/// Removed when dropped.
pub(super) struct Container(testcontainers::Container<GenericImage>);

impl Container {
    /// The image's entry point takes `args` to the server, which is published on loopback `port`.
    pub fn start(image: &str, port: u16, module: Option<&Path>, args: Vec<String>) -> Container {
        // The colon of a registry's port is followed by a path.
        let tagged = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.unwrap_or((image, "latest"));
        let mut request =
            GenericImage::new(name, tag).with_mapped_port(port, 6379.tcp()).with_host_config_modifier(|config| {
                let by_port = config.port_bindings.iter_mut().flat_map(|b| b.values_mut());
                for binding in by_port.flatten().flatten() {
                    binding.host_ip = Some("127.0.0.1".into());
                }
            });
        // A published port is not loopback as the server sees it.
        let mut own_args = vec!["--protected-mode", "no"];
        if let Some(module) = module {
            let mount = Mount::bind_mount(module.display().to_string(), MODULE_INSIDE);
            request = request.with_mount(mount.with_access_mode(AccessMode::ReadOnly));
            own_args.extend(["--loadmodule", MODULE_INSIDE]);
        }
        let request = request.with_cmd(own_args.into_iter().map(String::from).chain(args));
        Container(request.start().expect("cannot start the container"))
    }

    pub fn is_running(&self) -> bool {
        self.0.is_running().unwrap()
    }

    pub fn log(&self) -> Vec<u8> {
        [self.0.stdout_to_vec(), self.0.stderr_to_vec()].map(Result::unwrap).concat()
    }
}
