//! The charts of the main table, as SVG.
//!
//! Each is drawn on its own opaque card, so it reads the same on a light page and on a dark one.

use std::fs;
use std::path::Path;

use crate::figure::{Figure, Target, Who, number, times};

const WIDTH: f64 = 860.0;
const MARGIN: f64 = 20.0;
const INK: &str = "#1f2328";
const FAINT: &str = "#59636e";
const GRID: &str = "#d1d9e0";
const BLUE: &str = "#0969da";
const ORANGE: &str = "#d4691a";
const SERVER_COLOURS: [&str; 3] = [BLUE, "#6e7781", "#b4bcc5"];

/// The parts of the table, by the middle of their ids, in words.
const TITLES: [(&str, &str); 18] = [
    ("memory", "Memory overhead per field"),
    ("hget", "HGET"),
    ("hpttl", "HPTTL"),
    ("hgetall", "HGETALL"),
    ("hpexpire", "HPEXPIRE, one field"),
    ("hsetex", "HSETEX"),
    ("hgetex", "HGETEX"),
    ("hpexpire-20", "HPEXPIRE, 20 fields"),
    ("expiry/time", "Mass expiry: time until empty"),
    ("expiry/cpu", "Mass expiry: CPU per field"),
    ("expiry/wait", "Mass expiry: longest wait"),
    ("expiry/replicated", "Mass expiry: replicated per field"),
    ("delay", "Deadline to HDEL at a replica"),
    ("rdb/save", "RDB save"),
    ("rdb/load", "RDB load"),
    ("plain/get", "GET, against no module"),
    ("plain/hget", "Plain HGET, against no module"),
    ("plain/hset", "Plain HSET, against no module"),
];

/// Figures that differ only in the last part of their id.
struct Group<'a> {
    part: &'static str,
    title: &'static str,
    rows: Vec<(String, &'a Figure)>,
}

pub fn draw(folder: &Path, figures: &[Figure]) {
    let groups = TITLES.map(|(part, title)| {
        let rows = figures.iter().filter_map(|figure| {
            let last = figure.id.strip_prefix(&format!("table/{part}/"))?;
            Some((last.replace('x', " × "), figure))
        });
        Group { part, title, rows: rows.collect() }
    });
    let parts = |prefixes: &[&str]| -> Vec<&Group> {
        groups.iter().filter(|group| prefixes.iter().any(|prefix| group.part.starts_with(prefix))).collect()
    };
    let charts = [
        ("headline.svg", headline(&groups)),
        ("memory.svg", bars("Bytes per field beyond its name and value", &parts(&["memory"]))),
        ("expiry.svg", bars("Expiry", &parts(&["expiry/time", "expiry/cpu", "expiry/wait", "delay"]))),
    ];
    fs::create_dir_all(folder).expect("the charts' folder can be made");
    for (name, svg) in charts {
        fs::write(folder.join(name), svg).expect("the chart is writable");
    }
}

/// Every ratio of the table as a bar from 1× on a logarithmic axis, with a tick at its target.
fn headline(groups: &[Group]) -> String {
    const ROW: f64 = 13.0;
    const GAP: f64 = 7.0;
    const TOP: f64 = 112.0;
    let x = |ratio: f64| 420.0 + 72.0 * ratio.clamp(0.35, 32.0).log2();
    let mut svg = Svg::new(
        "hfe on Redis 7.2 against the better of Redis 8.8 and Valkey 9.1",
        "Right of 1×, hfe is ahead. The axis is logarithmic, and bars are cut at its ends. Shapes are hashes × fields.",
    );
    svg.legend(&[("target met", BLUE), ("target missed", ORANGE)]);
    svg.rect(MARGIN + 264.0, 65.0, 2.0, 13.0, INK);
    svg.text(MARGIN + 274.0, 76.0, 12, "start", INK, "target");
    let bottom = TOP + groups.iter().map(|group| group.rows.len() as f64 * ROW + GAP).sum::<f64>();
    for ratio in [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0] {
        svg.rect(x(ratio) - 0.5, TOP - 6.0, 1.0, bottom - TOP + 4.0, if ratio == 1.0 { FAINT } else { GRID });
        svg.text(x(ratio), TOP - 11.0, 11, "middle", FAINT, &format!("{ratio}×"));
    }
    let mut y = TOP;
    for group in groups {
        svg.rect(MARGIN, y - 4.5, WIDTH - 2.0 * MARGIN, 0.5, GRID);
        svg.text(MARGIN, y + 10.0, 12, "start", INK, group.title);
        for (name, figure) in &group.rows {
            svg.text(300.0, y + 9.0, 10, "end", FAINT, name);
            if let (Some(ratio), Target::Ratio(target)) = (figure.ratio(), figure.target) {
                let colour = if figure.met() == Some(true) { BLUE } else { ORANGE };
                svg.rect(x(ratio.min(1.0)), y + 1.0, (x(ratio) - x(1.0)).abs().max(1.0), ROW - 4.0, colour);
                svg.rect(x(target) - 1.0, y - 0.5, 2.0, ROW - 1.0, INK);
                svg.text(x(ratio.max(target).max(1.0)) + 6.0, y + 9.0, 10, "start", INK, &times(ratio));
            }
            y += ROW;
        }
        y += GAP;
    }
    svg.finish(bottom)
}

/// A panel per group, two abreast, with a bar per server from zero.
fn bars(title: &str, groups: &[&Group]) -> String {
    const BAR: f64 = 14.0;
    const LABEL: f64 = 82.0;
    let mut svg = Svg::new(title, "Shorter is better. Shapes are hashes × fields; hfe runs on Redis 7.2.");
    svg.legend(&Who::TRIO.map(Who::name).into_iter().zip(SERVER_COLOURS).collect::<Vec<_>>());
    let panel = (WIDTH - 2.0 * MARGIN) / groups.len().min(2) as f64;
    let mut bottom: f64 = 88.0;
    for abreast in groups.chunks(2) {
        let top = bottom;
        for (column, group) in abreast.iter().enumerate() {
            let (left, mut y) = (MARGIN + column as f64 * panel, top + 8.0);
            if groups.len() > 1 {
                let unit = group.rows[0].1.unit.name();
                svg.text(left, y + 12.0, 13, "start", INK, &format!("{}, {unit}", group.title));
                y += 24.0;
            }
            let values = group.rows.iter().flat_map(|(_, figure)| &figure.values);
            let scale = (panel - LABEL - 60.0) / values.map(|&(_, value)| value).fold(f64::MIN_POSITIVE, f64::max);
            for (name, figure) in &group.rows {
                svg.text(left + LABEL - 8.0, y + 1.5 * BAR + 3.0, 12, "end", FAINT, name);
                for (&(_, value), colour) in figure.values.iter().zip(SERVER_COLOURS) {
                    let length = (value * scale).max(1.0);
                    svg.rect(left + LABEL, y, length, BAR - 2.0, colour);
                    svg.text(left + LABEL + length + 5.0, y + 10.0, 11, "start", INK, &number(value));
                    y += BAR;
                }
                y += 10.0;
            }
            bottom = bottom.max(y);
        }
    }
    svg.finish(bottom)
}

struct Svg(Vec<String>);

impl Svg {
    fn new(title: &str, subtitle: &str) -> Self {
        let mut svg = Self(vec![format!("<title>{title}</title>")]);
        svg.text(MARGIN, 32.0, 17, "start", INK, title);
        svg.text(MARGIN, 52.0, 12, "start", FAINT, subtitle);
        svg
    }

    fn legend(&mut self, entries: &[(&str, &str)]) {
        for (index, (name, colour)) in entries.iter().enumerate() {
            let x = MARGIN + 125.0 * index as f64;
            self.rect(x, 66.0, 12.0, 12.0, colour);
            self.text(x + 18.0, 76.0, 12, "start", INK, name);
        }
    }

    fn rect(&mut self, x: f64, y: f64, width: f64, height: f64, fill: &str) {
        self.0.push(format!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}"/>"#));
    }

    fn text(&mut self, x: f64, y: f64, size: u8, anchor: &str, fill: &str, text: &str) {
        self.0.push(format!(
            r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" text-anchor="{anchor}" fill="{fill}">{text}</text>"#
        ));
    }

    fn finish(self, bottom: f64) -> String {
        let (height, body) = (bottom + 10.0, self.0.join("\n"));
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif">
<rect width="{WIDTH}" height="{height}" rx="8" fill="#f6f8fa"/>
{body}
</svg>
"##
        )
    }
}
