//! Expressions after typing: names are slots, and every conversion is explicit.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::DataType;
use regex::Regex;

use crate::convert::Conversion;
use crate::kernels::compare::ValueSet;
use crate::{Function, Inferred, Literal, type_name};

#[derive(Debug, Clone)]
pub struct Typed {
    pub op: Op,
    pub args: Vec<Typed>,
    pub data_type: DataType,
}

#[derive(Debug, Clone)]
pub enum Op {
    /// A value that the caller holds.
    Slot(usize),
    Literal(Literal),
    /// Of a struct, or of each struct in a list.
    Member(String),
    Call(Function),
    /// An ordering or `+` of two text columns, which fails where they may have meant values.
    OfTexts(Function),
    /// A text function with its compiled pattern.
    Pattern(Function, Regex),
    In(Arc<ValueSet>),
    /// From the argument's type to this node's.
    Convert(Box<Conversion>),
    /// Converts the texts within a struct or a list.
    Infer(Inferred),
}

impl Typed {
    pub fn new(op: Op, args: Vec<Typed>, data_type: DataType) -> Self {
        Self { op, args, data_type }
    }

    pub fn slot(slot: usize, data_type: DataType) -> Self {
        Self::new(Op::Slot(slot), Vec::new(), data_type)
    }

    pub fn literal(value: Literal) -> Self {
        let data_type = value.array().data_type().clone();
        Self::new(Op::Literal(value), Vec::new(), data_type)
    }

    /// A call of a function whose only argument is this value.
    pub fn call(self, function: Function, data_type: DataType) -> Self {
        Self::new(Op::Call(function), vec![self], data_type)
    }

    pub(crate) fn list_of_one(self) -> Self {
        let list = DataType::new_list(self.data_type.clone(), true);
        self.call(Function::ListOfOne, list)
    }

    /// The type of its items, if it is a list.
    pub fn item_type(&self) -> Option<&DataType> {
        if let DataType::List(item) = &self.data_type { Some(item.data_type()) } else { None }
    }

    pub fn as_slot(&self) -> Option<usize> {
        if let Op::Slot(slot) = self.op { Some(slot) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Literal> {
        if let Op::Literal(value) = &self.op { Some(value) } else { None }
    }

    /// Calls `visit` on every node, arguments first.
    pub fn walk(&self, visit: &mut impl FnMut(&Typed)) {
        self.args.iter().for_each(|arg| arg.walk(visit));
        visit(self);
    }

    /// Lets `rewrite` change every node, arguments first.
    pub fn rewrite(&mut self, rewrite: &mut impl FnMut(&mut Typed)) {
        self.args.iter_mut().for_each(|arg| arg.rewrite(rewrite));
        rewrite(self);
    }

    /// The number of its nodes, and the most that lie within one another.
    pub(crate) fn size_and_depth(&self) -> (usize, usize) {
        let of_args = self.args.iter().map(Typed::size_and_depth);
        of_args.fold((1, 1), |(size, depth), arg| (size + arg.0, depth.max(arg.1 + 1)))
    }

    pub fn slots(&self) -> Vec<usize> {
        let mut slots = Vec::new();
        self.walk(&mut |node| slots.extend(node.as_slot()));
        slots
    }

    /// Whether some row could fail. Only expressions that cannot may be moved or left out.
    pub fn can_fail(&self) -> bool {
        use Function::{Abs, Add, FloorDivide, Modulo, Multiply, Negate, Power, Round, Subtract};
        let here = match &self.op {
            Op::Convert(conversion) => conversion.can_fail(&self.args[0].data_type),
            Op::OfTexts(_) | Op::Infer(_) | Op::Call(Function::RefuseNull) => true,
            Op::Call(Function::Repeat | Function::CountUp | Function::ListScatter) => true,
            Op::Call(Function::OrNull | Function::Fails) => return false,
            Op::Call(
                Add
                | Subtract
                | Multiply
                | FloorDivide
                | Modulo
                | Power
                | Negate
                | Abs
                | Round
                | Function::RoundScaled,
            ) => !matches!(self.data_type, DataType::Float64 | DataType::Utf8),
            _ => false,
        };
        here || self.args.iter().any(Typed::can_fail)
    }

    /// Whether some row's value could be null. It is true where that is not known.
    pub fn can_be_null(&self) -> bool {
        use Function::{And, Equal, Fails, IsNull, Not, NotEqual, Or, When};
        match &self.op {
            Op::Literal(value) => value.is_null(),
            Op::Call(When) => self.args[1..].iter().any(Typed::can_be_null),
            Op::Call(And | Or | Not | IsNull | Fails | Equal | NotEqual) | Op::In(_) => false,
            Op::Call(function) => !function.is_ordering(),
            _ => true,
        }
    }

    /// The expression as text, with `name` giving each slot's name.
    pub fn display<'a>(&'a self, name: &'a dyn Fn(usize) -> String) -> impl fmt::Display + 'a {
        Shown { expr: self, name }
    }
}

struct Shown<'a> {
    expr: &'a Typed,
    name: &'a dyn Fn(usize) -> String,
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name;
        let args: Vec<_> = self.expr.args.iter().map(|expr| Shown { expr, name }).collect();
        match &self.expr.op {
            Op::Slot(slot) => f.write_str(&name(*slot)),
            Op::Literal(value) => value.fmt(f),
            Op::Member(member) => write!(f, "{:#}.{member}", args[0]),
            Op::Call(function) | Op::OfTexts(function) | Op::Pattern(function, _) => {
                function.write(&args, f)
            }
            Op::In(_) => Function::IsIn.write(&args, f),
            Op::Convert(_) | Op::Infer(_) => {
                write!(f, "{}({})", type_name(&self.expr.data_type), args[0])
            }
        }
    }
}
