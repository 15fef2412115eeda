//! Where a stream's batches end, and what a run makes of them.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, Schema, SchemaRef};
use tamis_expr::type_name;
use tamis_run::schemas::{merge, widen};
use tamis_run::{Error, ErrorKind, Result, Run, Sink, Table, Writer};

use crate::elements;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
}

#[derive(Clone)]
pub enum Terminal {
    /// The batches as they come, whose elements may differ in type.
    Collect,
    Table,
    Sum(Number),
    Product(Number),
    Count,
    CountBatches,
    Ignore,
    /// Gives the count of rows written.
    Write(Arc<dyn Sink>),
}

#[derive(Debug)]
pub enum SinkResult {
    Batches(Vec<RecordBatch>),
    Table(Table),
    Number(Number),
}

impl Terminal {
    pub(crate) fn check(&self, input: &SchemaRef) -> Result<()> {
        if !matches!(self, Terminal::Sum(_) | Terminal::Product(_)) {
            return Ok(());
        }
        match elements(&RecordBatch::new_empty(Arc::clone(input))).data_type() {
            found if found.is_integer() || found.is_floating() => Ok(()),
            found => Err(Error::plan(format!("a fold needs numbers, not {}", type_name(found)))),
        }
    }
}

/// A sink's result, and what is still to be committed.
type Closed = (Option<SinkResult>, Option<Box<dyn Writer>>);

pub(crate) struct OpenSink {
    terminal: Terminal,
    /// Known beforehand, or else that of the first batch.
    schema: Option<SchemaRef>,
    batches: Vec<RecordBatch>,
    total: Number,
    writer: Option<Box<dyn Writer>>,
    run: Run,
}

impl OpenSink {
    pub(crate) fn open(terminal: Terminal, schema: Option<SchemaRef>, run: &Run) -> Result<Self> {
        let total = match terminal {
            Terminal::Sum(initial) | Terminal::Product(initial) => initial,
            _ => Number::Int(0),
        };
        let mut open_sink = Self {
            terminal,
            schema: None,
            batches: Vec::new(),
            total,
            writer: None,
            run: run.clone(),
        };
        schema.map_or(Ok(()), |schema| open_sink.start(schema)).map(|()| open_sink)
    }

    fn start(&mut self, schema: SchemaRef) -> Result<()> {
        if let Terminal::Write(sink) = &self.terminal {
            self.writer = Some(self.run.open_output(&**sink, &schema)?);
        }
        self.schema = Some(schema);
        Ok(())
    }

    pub(crate) fn take(&mut self, batch: RecordBatch) -> Result<()> {
        if self.schema.is_none() {
            self.start(batch.schema())?;
        }
        let count = match &self.terminal {
            Terminal::Sum(_) | Terminal::Product(_) => return self.fold(&batch),
            Terminal::CountBatches => 1,
            _ => batch.num_rows() as i64,
        };
        if let Number::Int(total) = &mut self.total {
            *total += count;
        }
        match (&self.terminal, self.writer.as_mut().zip(self.schema.as_ref())) {
            (Terminal::Collect | Terminal::Table, _) => self.batches.push(batch),
            (_, Some((writer, schema))) if batch.schema_ref() == schema => writer.write(batch)?,
            (_, Some((writer, schema))) => {
                if &merge(schema.fields(), batch.schema_ref().fields())? != schema.fields() {
                    return Err(Error::sink(
                        "the elements changed their type after the first were written",
                    ));
                }
                writer.write(widen(&batch, schema)?)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn fold(&mut self, batch: &RecordBatch) -> Result<()> {
        self.terminal.check(batch.schema_ref())?;
        let (values, adds) = (elements(batch), matches!(self.terminal, Terminal::Sum(_)));
        let failed = |why: &str| {
            Error::new(
                ErrorKind::Cast,
                format!("the {} {why}", if adds { "sum" } else { "product" }),
            )
        };
        if values.null_count() > 0 {
            return Err(failed("meets a null"));
        }
        let start = match self.total {
            Number::Int(total) if values.data_type().is_integer() => {
                let whole = tamis_expr::convert::conform(&values, &DataType::Int64)?;
                let whole = whole.as_primitive::<Int64Type>().values();
                let total = match adds {
                    true => i64::try_from(i128::from(total) + sum(whole)).ok(),
                    false => whole.iter().try_fold(total, |total, value| total.checked_mul(*value)),
                };
                self.total = Number::Int(total.ok_or_else(|| failed("overflows"))?);
                return Ok(());
            }
            Number::Int(total) => total as f64,
            Number::Float(total) => total,
        };
        let floats = cast(&values, &DataType::Float64)?;
        let floats = floats.as_primitive::<Float64Type>().values().iter();
        self.total = Number::Float(
            floats.fold(start, |total, value| if adds { total + value } else { total * value }),
        );
        Ok(())
    }

    /// Everything that can fail but the commit.
    pub(crate) fn close(mut self, if_empty: SchemaRef) -> Result<Closed> {
        if self.schema.is_none() {
            self.start(if_empty)?;
        }
        let result = match (self.terminal, self.schema) {
            (Terminal::Ignore, _) => None,
            (Terminal::Collect, _) => Some(SinkResult::Batches(self.batches)),
            (Terminal::Table, Some(first)) => {
                let mut schemas = self.batches.iter().map(RecordBatch::schema_ref);
                let fields = schemas
                    .try_fold(first.fields().clone(), |all, next| merge(&all, next.fields()))?;
                let schema = Arc::new(Schema::new(fields));
                let batches = self
                    .batches
                    .iter()
                    .map(|batch| widen(batch, &schema))
                    .collect::<Result<_>>()?;
                Some(SinkResult::Table(Table { schema, batches }))
            }
            _ => Some(SinkResult::Number(self.total)),
        };
        Ok((result, self.writer))
    }
}

/// Adds the halves apart, which cannot overflow and so can be done with vectors.
fn sum(values: &[i64]) -> i128 {
    let halves = |values: &[i64]| {
        let add = |(high, low): (i64, i64), value: &i64| {
            (high + (value >> 32), low + (value & 0xffff_ffff))
        };
        let (high, low) = values.iter().fold((0, 0), add);
        (i128::from(high) << 32) + i128::from(low)
    };
    values.chunks(1 << 30).map(halves).sum()
}
