//! What is known of one node, now or over a range of time.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use fleetdiag_model::{Sample, Timestamp, split_instance};

use super::schema::is_counter;
use super::{Field, FieldKind, Filter, natural_order};
use crate::Attributes;

/// Of one node over one range. Interfaces come and go.
const SERIES_MAX: usize = 1024;

/// A node's attributes and numbers.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Facts {
    /// What it is.
    pub attributes: Attributes,
    /// What was measured.
    pub numbers: Numbers,
}

/// What a node has for a field.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// An attribute that is no number.
    Text(String),
    /// The worst of its numbers.
    #[non_exhaustive]
    Number {
        /// In the field's unit.
        value: f64,
        /// The instance that has it.
        instance: Option<String>,
    },
}

impl Value {
    /// Numbers by size, before texts in their [`natural_order`].
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number { value: a, .. }, Self::Number { value: b, .. }) => a.total_cmp(b),
            (Self::Text(a), Self::Text(b)) => natural_order(a, b),
            (Self::Number { .. }, Self::Text(_)) => Ordering::Less,
            (Self::Text(_), Self::Number { .. }) => Ordering::Greater,
        }
    }
}

impl Facts {
    /// A node with these attributes and numbers.
    pub fn new(attributes: Attributes, numbers: Numbers) -> Self {
        Self { attributes, numbers }
    }

    /// The attribute, or the worst value of any instance at any time.
    pub fn value(&self, field: &Field) -> Option<Value> {
        let spreads = self.spreads(field).into_iter();
        let by_size = |a: &(_, f64), b: &(_, f64)| a.1.total_cmp(&b.1);
        let worst = match field.is_worse_when_low {
            true => spreads.map(|(instance, spread)| (instance, spread.min)).min_by(by_size),
            false => spreads.map(|(instance, spread)| (instance, spread.max)).max_by(by_size),
        };
        match worst {
            Some((instance, value)) => {
                Some(Value::Number { value, instance: instance.map(str::to_owned) })
            }
            None if field.is_series => None,
            None => self.attributes.get(&field.name).map(|text| Value::Text(text.to_owned())),
        }
    }

    /// The values of each instance that `field` stands for.
    pub(super) fn spreads(&self, field: &Field) -> Vec<(Option<&str>, Spread<'_>)> {
        if !field.is_series {
            let text = self.attributes.get(&field.name).filter(|_| field.kind == FieldKind::Number);
            let number = text.and_then(|text| text.parse().ok()).filter(|n: &f64| n.is_finite());
            return Vec::from_iter(number.map(|number| (None, Spread::of(number))));
        }
        let is_meant = |instance: Option<&str>| match &field.instance {
            Some(glob) => instance.is_some_and(|instance| glob.matches(instance)),
            None => true,
        };
        let from_name = self.numbers.series.range::<str, _>((Included(&*field.name), Unbounded));
        from_name
            .take_while(|(series, _)| series.starts_with(&field.name))
            .filter_map(|(series, course)| {
                let (name, instance) = split_instance(series);
                let spread = course.spread().filter(|_| name == field.name && is_meant(instance));
                Some((instance, spread?))
            })
            .collect()
    }
}

/// The values that a series has had.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spread<'a> {
    pub(super) min: f64,
    pub(super) max: f64,
    /// Those that a filter tests for equality.
    sought: &'a [f64],
}

impl Spread<'_> {
    fn of(value: f64) -> Self {
        Self { min: value, max: value, sought: &[] }
    }

    pub(super) fn has(self, value: f64) -> bool {
        self.min == value || self.max == value || self.sought.contains(&value)
    }
}

/// A node's series, each summed up in a few numbers however long its range.
#[derive(Debug, Clone, Default)]
pub struct Numbers {
    series: BTreeMap<String, Course>,
    is_incomplete: bool,
}

#[derive(Debug, Clone)]
enum Course {
    Level { min: f64, max: f64, sought: Vec<f64> },
    Rise { first: (Timestamp, f64), last: (Timestamp, f64), rise: f64 },
}

impl Course {
    fn level(value: f64) -> Self {
        Self::Level { min: value, max: value, sought: Vec::new() }
    }

    /// A counter that was read once has no rise, not even 0.
    fn spread(&self) -> Option<Spread<'_>> {
        match self {
            Self::Level { min, max, sought } => Some(Spread { min: *min, max: *max, sought }),
            Self::Rise { first, last, rise } => (first.0 < last.0).then(|| Spread::of(*rise)),
        }
    }

    fn note(&mut self, time: Timestamp, value: f64, is_sought: bool) {
        // A counter that has fallen has started again from 0.
        let step = |from: f64, to: f64| if to >= from { to - from } else { to };
        match self {
            Self::Level { min, max, sought } => {
                (*min, *max) = (min.min(value), max.max(value));
                if is_sought && !sought.contains(&value) {
                    sought.push(value);
                }
            }
            Self::Rise { first, rise, .. } if time < first.0 => {
                *rise += step(value, first.1);
                *first = (time, value);
            }
            Self::Rise { last, rise, .. } if time > last.0 => {
                *rise += step(last.1, value);
                *last = (time, value);
            }
            Self::Rise { .. } => {}
        }
    }
}

impl Numbers {
    /// The values of one moment. A counter is then its total.
    pub fn at_present(sample: &Sample) -> Self {
        let series = sample.iter().map(|(series, value)| (series.to_owned(), Course::level(value)));
        Self { series: series.collect(), is_incomplete: false }
    }

    /// Adds what a sample has of `fields` to a range, which `filter` will be put to. A counter is then
    /// its rise. Samples may come forwards or backwards in time.
    pub fn note(
        &mut self,
        time: Timestamp,
        sample: &Sample,
        fields: &[Field],
        filter: Option<&Filter>,
    ) {
        for (series, value) in sample.iter() {
            let (name, _) = split_instance(series);
            if !fields.iter().any(|field| field.is_series && field.name == name) {
                continue;
            }
            if !self.series.contains_key(series) && self.series.len() < SERIES_MAX {
                let course = match is_counter(name) {
                    true => Course::Rise { first: (time, value), last: (time, value), rise: 0.0 },
                    false => Course::level(value),
                };
                self.series.insert(series.to_owned(), course);
            }
            match self.series.get_mut(series) {
                Some(course) => course.note(time, value, filter.is_some_and(|it| it.seeks(value))),
                None => self.is_incomplete = true,
            }
        }
    }

    /// Whether there were more series than it holds.
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.series.keys().map(|series| split_instance(series).0)
    }
}
