//! Typed first-order formulas. They are small and live as long as the test, so all are leaked, and
//! every one is `Copy`.

use std::ops::{BitAnd, BitOr, Not};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub type Expr = &'static Tree;

#[derive(Debug, PartialEq)]
pub enum Tree {
    /// One of the solver's own operators.
    Builtin(&'static str, Vec<Expr>),
    /// An uninterpreted function or constant, or a bound variable.
    Symbol {
        name: String,
        sort: &'static str,
        args: Vec<Expr>,
    },
    Forall(Vec<Expr>, Expr),
}

impl Tree {
    pub fn leak(self) -> Expr {
        Box::leak(Box::new(self))
    }

    pub fn sort(&self) -> &'static str {
        match self {
            Self::Builtin("ite", args) => args[1].sort(),
            Self::Builtin(..) | Self::Forall(..) => "Bool",
            Self::Symbol { sort, .. } => sort,
        }
    }

    /// With each of `values` in place of the variable beside it.
    pub fn with(&'static self, variables: &[Expr], values: &[Expr]) -> Expr {
        let each = |args: &[Expr]| args.iter().map(|arg| arg.with(variables, values)).collect();
        if let Some(at) = variables.iter().position(|it| std::ptr::eq(*it, self)) {
            return values[at];
        }
        match self {
            Self::Symbol { args, .. } if args.is_empty() => self,
            Self::Symbol { name, sort, args } => {
                Self::Symbol { name: name.clone(), sort, args: each(args) }.leak()
            }
            Self::Builtin(name, args) => Self::Builtin(name, each(args)).leak(),
            Self::Forall(own, body) => {
                Self::Forall(own.clone(), body.with(variables, values)).leak()
            }
        }
    }
}

/// A value of one sort.
pub trait Value: Copy + 'static {
    const SORT: &'static str;

    fn of(expr: Expr) -> Self;
    fn expr(self) -> Expr;

    fn is(self, other: Self) -> Bool {
        builtin("=", &[self.expr(), other.expr()])
    }

    /// The function `name` at `args`.
    fn named(name: &str, args: Vec<Expr>) -> Self {
        Self::of(Tree::Symbol { name: name.into(), sort: Self::SORT, args }.leak())
    }
}

/// A value, or a tuple of them.
pub trait Values: Copy + 'static {
    /// About which nothing is known.
    fn any() -> Self;
    fn exprs(self) -> Vec<Expr>;
}

/// A name that nothing else has.
fn fresh(stem: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{stem}!{}", NEXT.fetch_add(1, Relaxed))
}

impl<V: Value> Values for V {
    fn any() -> Self {
        Self::named(&fresh(V::SORT), Vec::new())
    }

    fn exprs(self) -> Vec<Expr> {
        vec![self.expr()]
    }
}

macro_rules! tuples {
    ($(($($sort:ident $at:tt),*))*) => {$(
        impl<$($sort: Value),*> Values for ($($sort,)*) {
            fn any() -> Self {
                ($($sort::any(),)*)
            }

            fn exprs(self) -> Vec<Expr> {
                vec![$(self.$at.expr()),*]
            }
        }
    )*};
}

tuples! { (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) }

macro_rules! sorts {
    ($($(#[$doc:meta])* $sort:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $sort($crate::formula::Expr);

        impl $crate::formula::Value for $sort {
            const SORT: &'static str = stringify!($sort);

            fn of(expr: $crate::formula::Expr) -> Self {
                Self(expr)
            }

            fn expr(self) -> $crate::formula::Expr {
                self.0
            }
        }
    )*};
}

/// Uninterpreted functions: only the axioms say what they mean.
macro_rules! functions {
    ($($(#[$doc:meta])* fn $name:ident($($arg:ident: $sort:ty),*) -> $result:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name($($arg: $sort),*) -> $result {
            <$result>::named(stringify!($name), vec![$($arg.expr()),*])
        }
    )*};
}

pub(crate) use {functions, sorts};

sorts! { Bool }

fn builtin<V: Value>(name: &'static str, args: &[Expr]) -> V {
    V::of(Tree::Builtin(name, args.into()).leak())
}

pub fn truth(value: bool) -> Bool {
    builtin(if value { "true" } else { "false" }, &[])
}

pub fn all(parts: impl IntoIterator<Item = Bool>) -> Bool {
    let parts = parts.into_iter().chain([truth(true)]);
    builtin("and", &parts.map(Bool::expr).collect::<Vec<_>>())
}

pub fn forall<V: Values>(body: impl FnOnce(V) -> Bool) -> Bool {
    let variables = V::any();
    Bool(Tree::Forall(variables.exprs(), body(variables).0).leak())
}

pub fn exists<V: Values>(body: impl FnOnce(V) -> Bool) -> Bool {
    !forall(|variables| !body(variables))
}

impl Bool {
    pub fn implies(self, then: Self) -> Self {
        builtin("=>", &[self.0, then.0])
    }

    pub fn select<V: Value>(self, then: V, otherwise: V) -> V {
        builtin("ite", &[self.0, then.expr(), otherwise.expr()])
    }

    /// A `forall` at every combination of `values` only, which leaves nothing to search for.
    pub fn at(self, values: &[Expr]) -> Self {
        let Tree::Forall(variables, body) = self.0 else { return self };
        let mut rows = vec![Vec::new()];
        for variable in variables {
            let pool = values.iter().filter(|value| value.sort() == variable.sort());
            let longer = |row: &Vec<Expr>| {
                pool.clone().map(|&it| [&row[..], &[it]].concat()).collect::<Vec<_>>()
            };
            rows = rows.iter().flat_map(longer).collect();
        }
        all(rows.iter().map(|row| Self(body.with(variables, row))))
    }
}

impl Not for Bool {
    type Output = Self;

    fn not(self) -> Self {
        builtin("not", &[self.0])
    }
}

impl BitAnd for Bool {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        builtin("and", &[self.0, other.0])
    }
}

impl BitOr for Bool {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        builtin("or", &[self.0, other.0])
    }
}

/// A variable of the protocol: one value for each key.
pub struct Map<K, V>(Rc<dyn Fn(K) -> V>);

impl<K, V> Clone for Map<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Values, V: Value> Map<K, V> {
    pub fn new(value: impl Fn(K) -> V + 'static) -> Self {
        Self(Rc::new(value))
    }

    /// About which nothing is known.
    pub fn any(stem: &str) -> Self {
        let name = fresh(stem);
        Self::new(move |key| V::named(&name, key.exprs()))
    }

    pub fn at(&self, key: K) -> V {
        self.0(key)
    }

    /// Gives `value` to every key that passes `test`.
    pub fn set_where(&mut self, test: impl Fn(K) -> Bool + 'static, value: V) {
        let old = self.clone();
        *self = Self::new(move |key| test(key).select(value, old.at(key)));
    }

    pub fn set(&mut self, key: K, value: V) {
        let pairs = move |other: K| other.exprs().into_iter().zip(key.exprs());
        self.set_where(move |other| all(pairs(other).map(|(a, b)| builtin("=", &[a, b]))), value);
    }

    pub fn is(&self, other: &Self) -> Bool {
        forall(|key| self.at(key).is(other.at(key)))
    }
}
