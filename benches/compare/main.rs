//! Measures the module beside Redis 8.8 and Valkey 9.1. `docs/performance.md` has the method.

#[path = "../../tests/harness/mod.rs"]
mod harness;

#[macro_use]
mod batch;
mod cases;
mod charts;
mod data;
mod expiry;
mod figure;
mod machine;
mod node;
mod perf;
mod replica;
mod report;
mod run;
mod sections;
mod stage;
mod step;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use run::{OPTIONS, Run};
use sections::SECTIONS;

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this program too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let names = SECTIONS.map(|section| section.name);
    if OPTIONS.write && !OPTIONS.picks_only(&names) {
        eprintln!("only whole sections can be written: {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    machine::pin_load();
    let mut run = Run::default();
    for section in SECTIONS {
        let (start, earlier) = (Instant::now(), run.figures.len());
        (section.measure)(&mut run);
        if run.figures.len() > earlier {
            println!("({} took {} s)\n", section.name, start.elapsed().as_secs());
            if OPTIONS.write {
                publish(&section, &run.figures[earlier..]);
            }
        }
    }
    if run.figures.is_empty() {
        eprintln!("the filter picks no figure; the sections are {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    report::print_summary(&run.figures);
    ExitCode::SUCCESS
}

/// Puts one section's figures in the manual.
fn publish(section: &sections::Section, figures: &[figure::Figure]) {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let page = docs.join("performance.md");
    let mut rows: Vec<_> = figures.iter().collect();
    (section.order)(&mut rows);
    report::fill_region(&page, section.name, &report::table(&rows));
    if section.name == "table" {
        report::fill_region(&page, "machine", &machine::describe());
        charts::draw(&docs.join("charts"), figures);
    }
}
