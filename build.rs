//! Compiles the few lines of C that do `long double` arithmetic.

fn main() {
    println!("cargo::rerun-if-changed=src/host/long_double.c");
    cc::Build::new().file("src/host/long_double.c").compile("long_double");
}
