//! Random commands, each with its meaning in the model.

use fastrand::Rng;

use super::model::{Entry, Hash, STREAMED, View};
use crate::harness::{Reply, now_ms};

/// Changes the view as the command would, and gives its reply, if the model knows that.
type Effect = Box<dyn Fn(&mut View) -> Option<Reply>>;

pub struct Op {
    pub key: String,
    /// The fields that it reads or writes. `None` is all of them.
    pub fields: Option<Vec<String>>,
    /// Several run as one transaction.
    pub commands: Vec<String>,
    pub effect: Effect,
}

#[derive(Clone, Copy)]
enum Ttl {
    At(i64),
    In(i64),
}

impl Ttl {
    fn deadline(self, now: i64) -> Option<i64> {
        match self {
            Ttl::At(deadline) => Some(deadline),
            Ttl::In(ms) => Some(now + ms),
        }
    }

    fn option(self) -> String {
        match self {
            Ttl::At(deadline) => format!("PXAT {deadline}"),
            Ttl::In(ms) => format!("PX {ms}"),
        }
    }
}

/// Everything that a command might need, drawn before the command is chosen.
pub struct Draw {
    key: String,
    fields: Vec<String>,
    value: String,
    ttl: Ttl,
    rng: Rng,
}

impl Draw {
    /// The fields are among `names` different ones.
    pub fn new(key: &str, names: usize, rng: &mut Rng) -> Draw {
        let count = rng.usize(1..=2 + names / 20);
        let mut fields: Vec<_> = (0..count).map(|_| format!("f{}", rng.usize(..names))).collect();
        fields.sort();
        fields.dedup();
        rng.shuffle(&mut fields);
        let padding = if rng.u8(..16) == 0 { rng.usize(..1500) } else { 0 };
        let value = format!("{}{}", "x".repeat(padding), rng.u32(1..1_000_000_000));
        let longest = rng.choice([10, 200, 200, 1000, 1000, 10_000, 86_400_000]);
        let ms = rng.i64(1..=longest.unwrap());
        let ttl = match rng.u8(..16) {
            0 => Ttl::At(now_ms() - ms),
            1..4 => Ttl::In(ms),
            _ => Ttl::At(now_ms() + ms),
        };
        Draw { key: key.into(), fields, value, ttl, rng: rng.fork() }
    }

    /// Any command for an ordinary hash, which now holds `hash`.
    pub fn any(mut self, hash: &Hash) -> Op {
        match self.rng.u8(..100) {
            0..30 => self.hsetex(),
            30..38 => self.hset(),
            38..50 => self.hpexpire(),
            50..54 => self.hpersist(),
            54..60 => self.hgetex(),
            60..63 => self.hdel(),
            63..66 => self.hgetdel(),
            66..72 => self.hincrby(),
            72..79 => self.increx(),
            79..86 => self.set(hash),
            86..90 => self.delex(hash),
            90..94 => self.get(),
            94..96 => self.hmget(),
            96 => self.hlen(),
            // The host's DEL knows nothing of fields, so the stream would miss overdue ones.
            97 if !self.key.starts_with(STREAMED) => self.del(),
            _ => self.relocate(),
        }
    }

    /// A command for a hash in which no two deadlines are equal, so that their order is known.
    pub fn ordered(mut self, hash: &Hash) -> Op {
        if self.rng.u8(..4) == 0 { self.next() } else { self.set_capped(hash) }
    }

    fn pick(&mut self, words: &[&'static str]) -> &'static str {
        self.rng.choice(words).unwrap()
    }

    fn listed(&self) -> String {
        format!("FIELDS {} {}", self.fields.len(), self.fields.join(" "))
    }

    fn pairs(&self) -> String {
        let pairs = self.fields.iter().map(|field| format!("{field} {}", self.value));
        pairs.collect::<Vec<_>>().join(" ")
    }

    /// Half the time the field's value, if it has one.
    fn guess(&mut self, hash: &Hash) -> String {
        let entry = hash.get(&self.fields[0]).filter(|_| self.rng.bool());
        entry.map_or("other".into(), |entry| entry.value.clone())
    }

    fn op(self, line: String, effect: impl Fn(&Draw, &mut View) -> Reply + 'static) -> Op {
        Op {
            key: self.key.clone(),
            fields: Some(self.fields.clone()),
            commands: vec![line],
            effect: Box::new(move |view| Some(effect(&self, view))),
        }
    }

    /// A command whose reply has an item for each field.
    fn each(self, line: String, effect: impl Fn(&str, &mut View) -> Reply + 'static) -> Op {
        self.op(line, move |draw, view| Reply::Array(draw.fields.iter().map(|field| effect(field, view)).collect()))
    }

    /// A command on the first field alone, whose entry `effect` is given.
    fn one(
        mut self,
        name: &str,
        rest: String,
        effect: impl Fn(&str, Option<Entry>, &mut View) -> Reply + 'static,
    ) -> Op {
        self.fields.truncate(1);
        let line = format!("{name} {} {} {rest}", self.key, self.fields[0]);
        self.op(line, move |draw, view| {
            let field = &draw.fields[0];
            effect(field, view.live.get(field).cloned(), view)
        })
    }

    fn hset(self) -> Op {
        let line = format!("HSET {} {}", self.key, self.pairs());
        self.op(line, |draw, view| {
            let added = draw.fields.len() - view.live.len();
            for field in &draw.fields {
                view.put(field, &draw.value, None);
            }
            Reply::Int(added as i64)
        })
    }

    fn hsetex(mut self) -> Op {
        let condition = self.pick(&["", "", "", "", "FNX", "FXX"]);
        let keep = self.rng.u8(..8) == 0;
        let option = if keep { "KEEPTTL".into() } else { self.ttl.option() };
        let (key, count, pairs) = (&self.key, self.fields.len(), self.pairs());
        let line = format!("HSETEX {key} {condition} {option} FIELDS {count} {pairs}");
        self.op(line, move |draw, view| {
            let allowed = match condition {
                "FNX" => view.live.is_empty(),
                "FXX" => view.live.len() == count,
                _ => true,
            };
            for field in draw.fields.iter().filter(|_| allowed) {
                let kept = deadline_of(view.live.get(field));
                let deadline = if keep { kept } else { draw.ttl.deadline(view.now) };
                view.put(field, &draw.value, deadline);
            }
            Reply::Int(allowed.into())
        })
    }

    fn hpexpire(mut self) -> Op {
        let (ttl, condition) = (self.ttl, self.pick(&["", "", "NX", "XX", "GT", "LT"]));
        let (name, time) = match ttl {
            Ttl::At(deadline) => ("HPEXPIREAT", deadline),
            Ttl::In(ms) => ("HPEXPIRE", ms),
        };
        let line = format!("{name} {} {time} {condition} {}", self.key, self.listed());
        self.each(line, move |field, view| {
            let Some(old) = view.live.get(field).cloned() else {
                return Reply::Int(-2);
            };
            let new = ttl.deadline(view.now);
            let allowed = match condition {
                "NX" => old.deadline.is_none(),
                "XX" => old.deadline.is_some(),
                "GT" => old.deadline.is_some() && new > old.deadline,
                "LT" => old.deadline.is_none() || new < old.deadline,
                _ => true,
            };
            if !allowed {
                return Reply::Int(0);
            }
            view.put(field, &old.value, new);
            Reply::Int(if view.live.contains_key(field) { 1 } else { 2 })
        })
    }

    fn hpersist(self) -> Op {
        let line = format!("HPERSIST {} {}", self.key, self.listed());
        self.each(line, |field, view| {
            let dropped = view.live.get_mut(field).map(|entry| entry.deadline.take());
            Reply::Int(dropped.map_or(-2, |deadline| deadline.map_or(-1, |_| 1)))
        })
    }

    fn hgetex(mut self) -> Op {
        let ttl = (self.rng.u8(..4) > 0).then_some(self.ttl);
        let option = ttl.map_or("PERSIST".into(), Ttl::option);
        let line = format!("HGETEX {} {option} {}", self.key, self.listed());
        self.each(line, move |field, view| {
            let old = view.live.get(field).cloned();
            if let Some(old) = &old {
                view.put(field, &old.value, ttl.and_then(|ttl| ttl.deadline(view.now)));
            }
            value_of(old.as_ref())
        })
    }

    fn hdel(self) -> Op {
        let line = format!("HDEL {} {}", self.key, self.fields.join(" "));
        self.op(line, |_, view| Reply::Int(std::mem::take(&mut view.live).len() as i64))
    }

    fn hgetdel(self) -> Op {
        let line = format!("HGETDEL {} {}", self.key, self.listed());
        self.each(line, |field, view| value_of(view.live.remove(field).as_ref()))
    }

    fn hmget(self) -> Op {
        let line = format!("HMGET {} {}", self.key, self.fields.join(" "));
        self.each(line, |field, view| value_of(view.live.get(field)))
    }

    fn hlen(self) -> Op {
        let line = format!("HLEN {}", self.key);
        whole(self.op(line, |_, view| Reply::Int(view.live.len() as i64)))
    }

    fn hincrby(mut self) -> Op {
        let name = self.pick(&["HINCRBY", "HINCRBYFLOAT"]);
        self.one(name, "7".into(), move |field, old, view| {
            let Some(sum) = number_of(old.as_ref()).map(|number| number + 7) else {
                return Reply::Error("ERR".into());
            };
            view.put(field, &sum.to_string(), deadline_of(old.as_ref()));
            if name == "HINCRBY" { Reply::Int(sum) } else { bulk(&sum.to_string()) }
        })
    }

    fn increx(mut self) -> Op {
        const BOUND: i64 = 500_000_000;
        let (ttl, enx) = (self.ttl, self.pick(&["", "ENX"]));
        let rest = format!("BYINT 3 UBOUND {BOUND} {} {enx}", ttl.option());
        self.one("HFE.INCREX", rest, move |field, old, view| {
            let Some(number) = number_of(old.as_ref()) else {
                return Reply::Error("ERR".into());
            };
            let applied = if number + 3 > BOUND { 0 } else { 3 };
            if applied > 0 {
                let kept = deadline_of(old.as_ref()).filter(|_| enx == "ENX");
                view.put(field, &(number + 3).to_string(), kept.or(ttl.deadline(view.now)));
            }
            Reply::Array(vec![Reply::Int(number + applied), Reply::Int(applied)])
        })
    }

    fn set(mut self, hash: &Hash) -> Op {
        let (ttl, value, guess) = (self.ttl, self.value.clone(), self.guess(hash));
        let condition = self.pick(&["", "NX", "XX", "IFEQ", "IFNE"]);
        let operand = if condition.starts_with("IF") { &guess } else { "" };
        let rest = format!("{value} {condition} {operand} GET {}", ttl.option());
        self.one("HFE.SET", rest, move |field, old, view| {
            if holds(condition, old.as_ref(), &guess) {
                view.put(field, &value, ttl.deadline(view.now));
            }
            value_of(old.as_ref())
        })
    }

    fn delex(mut self, hash: &Hash) -> Op {
        let (condition, guess) = (self.pick(&["IFEQ", "IFNE"]), self.guess(hash));
        self.one("HFE.DELEX", format!("{condition} {guess}"), move |field, old, view| {
            let deleted = holds(condition, old.as_ref(), &guess) && view.live.remove(field).is_some();
            Reply::Int(deleted.into())
        })
    }

    fn get(self) -> Op {
        let line = format!("HFE.GET {} {}", self.key, self.listed());
        self.each(line, |field, view| {
            let entry = view.live.get(field);
            entry.map_or(Reply::NilBulk, |entry| Reply::Array(described(entry).into()))
        })
    }

    fn set_capped(self, hash: &Hash) -> Op {
        const CAP: usize = 8;
        let mut deadline = self.ttl.deadline(now_ms());
        while hash.values().any(|entry| entry.deadline == deadline) {
            deadline = deadline.map(|taken| taken + 1);
        }
        let value = self.value.clone();
        let rest = format!("{value} PXAT {} MAXLEN {CAP}", deadline.unwrap());
        whole(self.one("HFE.SET", rest, move |field, _, view| {
            view.put(field, &value, deadline);
            if view.live.len() > CAP {
                let mut order = soonest_first(&view.live).into_iter();
                view.live.remove(&order.find(|other| other != field).unwrap());
            }
            Reply::Status("OK".into())
        }))
    }

    fn next(self) -> Op {
        let line = format!("HFE.NEXT {} COUNT 3", self.key);
        whole(self.op(line, |_, view| {
            let row = |field: &String| {
                let [value, deadline] = described(&view.live[field]);
                Reply::Array(vec![bulk(field), value, deadline])
            };
            Reply::Array(soonest_first(&view.live).iter().take(3).map(row).collect())
        }))
    }

    /// The reply is left unchecked: the host counts a key whose fields have all expired.
    fn del(mut self) -> Op {
        let commands = vec![format!("{} {}", self.pick(&["DEL", "UNLINK"]), self.key)];
        let effect = Box::new(|view: &mut View| {
            view.live.clear();
            None
        });
        Op { key: self.key, fields: None, commands, effect }
    }

    /// Takes the hash to another name and back, which the index must follow.
    fn relocate(mut self) -> Op {
        let (name, key) = (self.pick(&["RENAME", "COPY"]), self.key);
        let commands = vec![format!("{name} {key} {key}:away"), format!("RENAME {key}:away {key}")];
        Op { key, fields: Some(Vec::new()), commands, effect: Box::new(|_| None) }
    }
}

fn whole(op: Op) -> Op {
    Op { fields: None, ..op }
}

fn holds(condition: &str, old: Option<&Entry>, operand: &str) -> bool {
    let equal = old.is_some_and(|entry| entry.value == operand);
    match condition {
        "NX" => old.is_none(),
        "XX" => old.is_some(),
        "IFEQ" => equal,
        "IFNE" => !equal,
        _ => true,
    }
}

fn soonest_first(hash: &Hash) -> Vec<String> {
    let mut fields: Vec<_> = hash.keys().cloned().collect();
    fields.sort_by_key(|field| hash[field].deadline);
    fields
}

fn bulk(text: &str) -> Reply {
    Reply::Bulk(text.into())
}

fn described(entry: &Entry) -> [Reply; 2] {
    [bulk(&entry.value), Reply::Int(entry.deadline.unwrap_or(-1))]
}

fn value_of(entry: Option<&Entry>) -> Reply {
    entry.map_or(Reply::NilBulk, |entry| bulk(&entry.value))
}

fn deadline_of(entry: Option<&Entry>) -> Option<i64> {
    entry?.deadline
}

fn number_of(entry: Option<&Entry>) -> Option<i64> {
    entry.map_or(Some(0), |entry| entry.value.parse().ok())
}
