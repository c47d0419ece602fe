//! The program of `script.rs`, with plain references into an arena.

use super::arena::Arena;
use super::mix;
use super::script::Expression;

enum Value<'a> {
    Number(i64),
    Pair(&'a Self, List<'a>),
}

/// `None` is the empty list.
type List<'a> = Option<&'a Value<'a>>;

struct Interpreter<'a, A> {
    arena: &'a A,
    /// Where each range begins.
    start: i64,
}

fn number(value: &Value<'_>) -> i64 {
    let &Value::Number(number) = value else { panic!("not a number") };
    number
}

fn split(list: List<'_>) -> Option<(&Value<'_>, List<'_>)> {
    let &Value::Pair(head, tail) = list? else { panic!("not a list") };
    Some((head, tail))
}

impl<'a, A: Arena> Interpreter<'a, A> {
    fn boxed(&self, number: i64) -> &'a Value<'a> {
        self.arena.value(Value::Number(number))
    }

    fn pair(&self, head: &'a Value<'a>, tail: List<'a>) -> List<'a> {
        Some(self.arena.value(Value::Pair(head, tail)))
    }

    fn map_times(&self, factor: i64, list: List<'a>) -> List<'a> {
        let (head, tail) = split(list)?;
        self.pair(self.boxed(number(head) * factor), self.map_times(factor, tail))
    }

    fn filter_even(&self, list: List<'a>) -> List<'a> {
        let (head, tail) = split(list)?;
        let rest: List<'a> = self.filter_even(tail);
        if number(head) % 2 == 0 { self.pair(head, rest) } else { rest }
    }

    fn sum(&self, mut list: List<'a>) -> &'a Value<'a> {
        let mut total = self.boxed(0);
        while let Some((head, tail)) = split(list) {
            total = self.boxed(number(total) + number(head));
            list = tail;
        }
        total
    }

    fn evaluate(&self, expression: &Expression) -> List<'a> {
        match expression {
            Expression::Range(length) => (self.start..self.start + length)
                .rfold(None, |tail, number| self.pair(self.boxed(number), tail)),
            Expression::MapTimes(factor, list) => self.map_times(*factor, self.evaluate(list)),
            Expression::FilterEven(list) => self.filter_even(self.evaluate(list)),
            Expression::Sum(list) => Some(self.sum(self.evaluate(list))),
        }
    }
}

pub fn run_frame(arena: &impl Arena, frame: i64, scripts: &[Expression]) -> u64 {
    let interpreter = Interpreter { arena, start: frame };
    scripts.iter().fold(0, |checksum, script| {
        let result = interpreter.evaluate(script).expect("a sum is a number");
        mix(checksum, number(result) as u64)
    })
}
