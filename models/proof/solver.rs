//! Puts formulas to z3, as SMT-LIB text.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::process::{Command, Stdio};

use crate::formula::{Bool, Expr, Tree, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Satisfiable,
    Contradictory,
    Unknown,
}

/// Whether z3 can be run.
pub fn find() -> io::Result<()> {
    let found = Command::new("z3").arg("--version").output();
    found.map(drop).map_err(|why| io::Error::other(format!("z3 cannot be run: {why}")))
}

/// Whether `goal` follows from `given`, in worlds of any size.
///
/// The limits are on work and not on time, so a busy machine gives the same answer. Whether a
/// search with quantifiers ends depends on luck, so it is tried in a few ways.
pub fn follows(given: &[Bool], goal: Bool) -> Verdict {
    let script = Script::new(&[], given.iter().copied().chain([!goal]));
    let ways = [(false, 2), (true, 4), (true, 8), (true, 16)];
    let mut verdicts = ways.into_iter().enumerate().map(|(seed, (mbqi, millions))| {
        run(&format!(
            "(set-option :rlimit {millions}000000) (set-option :smt.random_seed {seed}) \
             (set-option :smt.mbqi {mbqi}) (set-option :smt.auto_config false)\n{script}(check-sat-using smt)"
        ))
    });
    verdicts.find(|&it| it != Verdict::Unknown).unwrap_or(Verdict::Unknown)
}

/// Whether all of `facts` can be true in a world with so many values of each sort. Quantifiers are
/// written out, so the answer rests on an example that z3 has built.
pub fn can_hold(sizes: &[(&'static str, usize)], facts: &[Bool]) -> Verdict {
    run(&format!("{}(check-sat)", Script::new(sizes, facts.iter().copied())))
}

pub fn run(script: &str) -> Verdict {
    let mut command = Command::new("z3");
    let mut z3 = command.arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    z3.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    let output = z3.wait_with_output().unwrap();
    match String::from_utf8_lossy(&output.stdout).trim() {
        "sat" => Verdict::Satisfiable,
        "unsat" => Verdict::Contradictory,
        "unknown" => Verdict::Unknown,
        other if other.contains("resource limit") => Verdict::Unknown,
        other => panic!("z3 says: {other}"),
    }
}

#[derive(Default)]
struct Script {
    /// Empty if sorts may be of any size.
    sizes: HashMap<&'static str, usize>,
    /// Symbols are numbered as they appear, so that the text does not depend on other tests.
    names: HashMap<&'static str, String>,
    sorts: BTreeMap<&'static str, String>,
    functions: String,
    assertions: String,
    bound: Vec<(Expr, String)>,
}

impl Script {
    fn new(sizes: &[(&'static str, usize)], facts: impl Iterator<Item = Bool>) -> Self {
        let mut script = Self { sizes: sizes.iter().copied().collect(), ..Self::default() };
        for fact in facts {
            let text = script.text(fact.expr());
            writeln!(script.assertions, "(assert {text})").unwrap();
        }
        script
    }

    fn text(&mut self, expr: Expr) -> String {
        if let Some((_, name)) = self.bound.iter().rfind(|(it, _)| std::ptr::eq(*it, expr)) {
            return name.clone();
        }
        let (head, args) = match expr {
            Tree::Forall(variables, body) => return self.quantified(variables, body),
            Tree::Builtin(name, args) => (name.to_string(), args),
            Tree::Symbol { name, sort, args } => (self.function(name, args, sort), args),
        };
        let args: Vec<_> = args.iter().map(|arg| self.text(arg)).collect();
        if args.is_empty() { head } else { format!("({head} {})", args.join(" ")) }
    }

    fn quantified(&mut self, variables: &[Expr], body: Expr) -> String {
        let Some((&variable, rest)) = variables.split_first() else { return self.text(body) };
        let sort = self.sort(variable.sort());
        let size = self.sizes.get(sort).copied();
        let name = format!("x{}", self.bound.len());
        let mut instance = |name: String| {
            self.bound.push((variable, name));
            let text = self.quantified(rest, body);
            self.bound.pop();
            text
        };
        match size {
            Some(size) => {
                let each: Vec<_> = (0..size).map(|at| instance(format!("{sort}{at}"))).collect();
                format!("(and {})", each.join(" "))
            }
            None => format!("(forall (({name} {sort})) {})", instance(name.clone())),
        }
    }

    fn function(&mut self, name: &'static str, args: &[Expr], sort: &'static str) -> String {
        if !self.names.contains_key(name) {
            let stem = name.split('!').next().unwrap_or(name);
            let numbered = format!("{stem}_{}", self.names.len());
            let args: Vec<_> = args.iter().map(|arg| self.sort(arg.sort())).collect();
            let (args, sort) = (args.join(" "), self.sort(sort));
            writeln!(self.functions, "(declare-fun {numbered} ({args}) {sort})").unwrap();
            self.names.insert(name, numbered);
        }
        self.names[name].clone()
    }

    fn sort(&mut self, sort: &'static str) -> &'static str {
        if sort != Bool::SORT {
            self.sorts.entry(sort).or_insert_with(|| match self.sizes.get(sort) {
                Some(&size) => {
                    let values: Vec<_> = (0..size).map(|at| format!("({sort}{at})")).collect();
                    format!("(declare-datatypes (({sort} 0)) (({})))\n", values.join(" "))
                }
                None => format!("(declare-sort {sort} 0)\n"),
            });
        }
        sort
    }
}

impl std::fmt::Display for Script {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.sorts.values().try_for_each(|sort| f.write_str(sort))?;
        write!(f, "{}{}", self.functions, self.assertions)
    }
}
