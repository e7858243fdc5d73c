//! Figures as text: on the terminal, and in the marked regions of the manual.

use std::fs;
use std::path::Path;

use crate::figure::{Figure, Who, number};

/// One figure on one line, as soon as it is measured.
pub fn print(figure: &Figure) {
    let values: Vec<String> =
        figure.values.iter().map(|&(who, value)| format!("{} {:<7}", who.name(), number(value))).collect();
    let [ratio, target, met] = figure.verdict();
    let target = if target.is_empty() { target } else { format!("target {target}") };
    let (id, unit, values) = (&figure.id, figure.unit.name(), values.join(" "));
    println!("{}", format!("{id:<42} {unit:<6} {values:<48} {ratio:>8}  {target:<13} {met}").trim_end());
}

/// Orders figures by ratio, the worst first, and those with none last.
pub fn sort_worst_first(figures: &mut [&Figure]) {
    let ratio = |figure: &Figure| figure.ratio().unwrap_or(f64::INFINITY);
    figures.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
}

/// Brings together the figures whose ids differ only in their last part.
pub fn sort_by_kind(figures: &mut [&Figure]) {
    fn kind(figure: &Figure) -> Option<&str> {
        figure.id.rsplit_once('/').map(|(kind, _)| kind)
    }
    let kinds: Vec<_> = figures.iter().map(|figure| kind(figure)).collect();
    figures.sort_by_key(|figure| kinds.iter().position(|&first| first == kind(figure)));
}

/// Repeats the figures that miss their target, and those without one where a rival is ahead.
pub fn print_summary(figures: &[Figure]) {
    let having = |met| figures.iter().filter(move |figure| figure.met() == met);
    let behind = having(None).filter(|figure| figure.ratio().is_some_and(|ratio| ratio < 1.0));
    let lists: [(&str, Vec<_>); 2] =
        [("Behind, with no target", behind.collect()), ("Missed", having(Some(false)).collect())];
    for (title, mut list) in lists {
        if !list.is_empty() {
            println!("\n{title}, worst first:");
            sort_worst_first(&mut list);
            list.into_iter().for_each(print);
        }
    }
    let met = having(Some(true)).count();
    println!("\n{met} of {} targets met", met + having(Some(false)).count());
}

/// A Markdown table, without the columns that these figures leave empty.
pub fn table(figures: &[&Figure]) -> String {
    let names = Who::ALL.map(Who::name);
    let titles = ["figure", "unit"].iter().chain(&names).chain(&["ratio", "target", "result"]);
    let header: Vec<String> = titles.map(ToString::to_string).collect();
    let rule = (0..header.len()).map(|column| if column < 2 { "---" } else { "---:" }.to_owned()).collect();
    let rows: Vec<Vec<String>> = figures.iter().map(|figure| cells(figure)).collect();
    let line = |row: &Vec<String>| {
        let used = (0..row.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty()));
        format!("| {} |\n", used.map(|column| row[column].as_str()).collect::<Vec<_>>().join(" | "))
    };
    [header, rule].iter().chain(&rows).map(line).collect()
}

fn cells(figure: &Figure) -> Vec<String> {
    let name = figure.id.split_once('/').map_or("", |(_, name)| name);
    let values = Who::ALL.map(|who| figure.value(who).map(number).unwrap_or_default());
    [format!("`{name}`"), figure.unit.name().to_owned()].into_iter().chain(values).chain(figure.verdict()).collect()
}

/// Replaces what stands between `<!-- bench:NAME -->` and the next `<!-- /bench -->`.
pub fn fill_region(page: &Path, name: &str, content: &str) {
    const CLOSE: &str = "<!-- /bench -->";
    let open = format!("<!-- bench:{name} -->");
    let text = fs::read_to_string(page).expect("the page is readable");
    let around = text.split_once(&open).and_then(|(before, rest)| Some((before, rest.split_once(CLOSE)?.1)));
    let (before, after) = around.unwrap_or_else(|| panic!("{} has no region {open}", page.display()));
    fs::write(page, format!("{before}{open}\n\n{content}\n{CLOSE}{after}")).expect("the page is writable");
}
