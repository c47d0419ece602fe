//! List computations as a tree-walking interpreter runs them, with every number and pair boxed.

use super::style::Style;
use super::{Program, mix};

const SCRIPTS: i64 = 40;
/// A script over a list of this length makes 225 objects, so a frame makes 9,000.
const LENGTH: i64 = 45;

pub enum Expression {
    Range(i64),
    MapTimes(i64, Box<Self>),
    FilterEven(Box<Self>),
    Sum(Box<Self>),
}

pub fn scripts() -> Vec<Expression> {
    let script = |index: i64| -> Expression {
        let mapped = Expression::MapTimes(index * 2 + 1, Expression::Range(LENGTH).into());
        Expression::Sum(Expression::FilterEven(mapped.into()).into())
    };
    (0..SCRIPTS).map(script).collect()
}

enum Value<S: Style> {
    Number(i64),
    Pair(S::Pointer<Self>, List<S>),
}

/// `None` is the empty list.
type List<S> = Option<<S as Style>::Pointer<Value<S>>>;
type HeadAndTail<'a, S> = (&'a <S as Style>::Pointer<Value<S>>, &'a List<S>);

struct Interpreter<'a, S: Style> {
    context: &'a S::Context,
    /// Where each range begins.
    start: i64,
}

impl<S: Style> Interpreter<'_, S> {
    fn boxed(&self, number: i64) -> S::Pointer<Value<S>> {
        S::object(self.context, Value::Number(number))
    }

    fn pair(&self, head: S::Pointer<Value<S>>, tail: List<S>) -> List<S> {
        Some(S::object(self.context, Value::Pair(head, tail)))
    }

    fn number(value: &Value<S>) -> i64 {
        let &Value::Number(number) = value else { panic!("not a number") };
        number
    }

    fn split(list: &List<S>) -> Option<HeadAndTail<'_, S>> {
        let Value::Pair(head, tail) = &**list.as_ref()? else { panic!("not a list") };
        Some((head, tail))
    }

    fn map_times(&self, factor: i64, list: &List<S>) -> List<S> {
        let (head, tail) = Self::split(list)?;
        self.pair(self.boxed(Self::number(head) * factor), self.map_times(factor, tail))
    }

    fn filter_even(&self, list: &List<S>) -> List<S> {
        let (head, tail) = Self::split(list)?;
        let rest: List<S> = self.filter_even(tail);
        if Self::number(head) % 2 == 0 { self.pair(head.clone(), rest) } else { rest }
    }

    fn sum(&self, mut list: &List<S>) -> S::Pointer<Value<S>> {
        let mut total = self.boxed(0);
        while let Some((head, tail)) = Self::split(list) {
            total = self.boxed(Self::number(&total) + Self::number(head));
            list = tail;
        }
        total
    }

    fn evaluate(&self, expression: &Expression) -> List<S> {
        match expression {
            Expression::Range(length) => (self.start..self.start + length)
                .rfold(None, |tail, number| self.pair(self.boxed(number), tail)),
            Expression::MapTimes(factor, list) => self.map_times(*factor, &self.evaluate(list)),
            Expression::FilterEven(list) => self.filter_even(&self.evaluate(list)),
            Expression::Sum(list) => Some(self.sum(&self.evaluate(list))),
        }
    }
}

pub struct Script<S> {
    frame: i64,
    scripts: Vec<Expression>,
    style: std::marker::PhantomData<S>,
}

impl<S: Style> Program<S> for Script<S> {
    fn new(_: &S::Context) -> Self {
        Self { frame: 0, scripts: scripts(), style: Default::default() }
    }

    fn frame(&mut self, context: &S::Context) -> u64 {
        self.frame += 1;
        let interpreter = Interpreter::<S> { context, start: self.frame };
        self.scripts.iter().fold(0, |checksum, script| {
            let result = interpreter.evaluate(script).expect("a sum is a number");
            mix(checksum, Interpreter::<S>::number(&result) as u64)
        })
    }
}
