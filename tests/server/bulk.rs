//! Fills a server with many fields, from a script, which is faster than sending them.

use std::ops::Range;

use crate::harness::Client;

const FILL: &str = "
    local first, last, padding = tonumber(ARGV[1]), ARGV[2] - 1, string.rep('v', ARGV[3])
    for _, key in ipairs(KEYS) do
        for start = first, last, 1000 do
            local pairs = {}
            for n = start, math.min(start + 999, last) do
                pairs[#pairs + 1] = 'f' .. n
                pairs[#pairs + 1] = padding
            end
            redis.call('HSETEX', key, 'PXAT', ARGV[4], 'FIELDS', #pairs / 2, unpack(pairs))
        end
    end";

/// A deadline that no test lives to see.
pub const FAR: i64 = 9_000_000_000_000;

/// Gives each key the fields `f<n>`, with values of `size` bytes and the same deadline.
pub fn fill(client: &mut Client, keys: &[impl ToString], fields: Range<usize>, size: usize, deadline: i64) {
    let mut command = vec!["EVAL".into(), FILL.into(), keys.len().to_string()];
    command.extend(keys.iter().map(ToString::to_string));
    command.extend([fields.start, fields.end, size].map(|number| number.to_string()));
    command.push(deadline.to_string());
    client.run(command);
}

/// `<prefix>0`, `<prefix>1` and so on.
pub fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|n| format!("{prefix}{n}")).collect()
}
