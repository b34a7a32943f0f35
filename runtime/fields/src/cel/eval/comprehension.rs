//! Evaluates macros such as `all` and `map`. Each costs what its expansion into a loop costs in
//! Kubernetes.

use super::{Evaluator, LIST_COST, Verdict};
use crate::cel::library::sorted_by;
use crate::cel::meter::{Error, EvalResult, failed};
use crate::cel::syntax::{Comprehension, Macro};
use crate::cel::value::{Entries, Val, insert};

/// What the rounds have given so far.
struct Gathered<'a> {
    verdict: Verdict,
    count: usize,
    items: Vec<Val<'a>>,
    entries: Entries<'a>,
}

impl<'a> Evaluator<'a, '_> {
    pub(super) fn comprehension(&mut self, it: &'a Comprehension) -> EvalResult<Val<'a>> {
        let (range, outer) = (self.eval(&it.range)?, self.variables.len());
        let result = match it.form {
            Macro::OptMap | Macro::OptFlatMap => self.map_optional(it, range),
            _ => self.iterate(it, &range),
        };
        self.variables.truncate(outer);
        result
    }

    fn map_optional(&mut self, it: &'a Comprehension, optional: Val<'a>) -> EvalResult<Val<'a>> {
        self.meter.charge(1)?;
        let Some(value) = optional.into_option()? else {
            return Ok(Val::Optional(None));
        };
        self.variables.push((&it.variables[0], value));
        let mapped = self.eval(&it.body)?;
        if it.form == Macro::OptMap {
            Val::optional(Some(mapped))
        } else {
            Ok(mapped)
        }
    }

    fn iterate(&mut self, it: &'a Comprehension, range: &Val<'a>) -> EvalResult<Val<'a>> {
        self.meter.charge(1)?;
        let keys: Box<dyn Iterator<Item = Val<'a>>> = match range {
            Val::List(list) => Box::new((0..list.len()).map(Val::count)),
            Val::Map(map) => map.keys(),
            _ => return Err(Error::NoOverload),
        };
        let verdict = Verdict {
            decisive: it.form == Macro::Exists,
            error: None,
        };
        let mut gathered = Gathered {
            verdict,
            count: 0,
            items: Vec::new(),
            entries: Entries::new(),
        };
        let outer = self.variables.len();
        for (index, key) in keys.enumerate() {
            self.variables.truncate(outer);
            let first = self.bind(it, range, index, key)?;
            if it
                .filter
                .as_ref()
                .map_or(Ok(true), |filter| self.test(filter))?
            {
                let body = self.eval(&it.body);
                if self.gather(it.form, first, body, &mut gathered)? {
                    return Ok(Val::Bool(gathered.verdict.decisive));
                }
            }
        }
        self.finish(it.form, range, gathered)
    }

    /// Gives the value of the first variable.
    fn bind(
        &mut self,
        it: &'a Comprehension,
        range: &Val<'a>,
        index: usize,
        key: Val<'a>,
    ) -> EvalResult<Val<'a>> {
        let (first, second) = match (range, it.variables.len()) {
            (Val::List(list), 1) => (list.get(index, self.meter)?, None),
            (Val::List(list), _) => (key, Some(list.get(index, self.meter)?)),
            (Val::Map(map), 2) => (key.clone(), Some(map.value_of(&key, self.meter)?)),
            _ => (key, None),
        };
        let values = std::iter::once(first.clone()).chain(second);
        self.variables
            .extend(it.variables.iter().map(String::as_str).zip(values));
        Ok(first)
    }

    /// Gives whether the result is decided.
    fn gather(
        &mut self,
        form: Macro,
        first: Val<'a>,
        body: EvalResult<Val<'a>>,
        into: &mut Gathered<'a>,
    ) -> EvalResult<bool> {
        match form {
            Macro::All | Macro::Exists => {
                self.meter.charge(if form == Macro::All { 3 } else { 4 })?;
                return into
                    .verdict
                    .is_decided_by(body.and_then(|body| body.as_bool()), self.meter);
            }
            Macro::ExistsOne | Macro::Filter
                if !body
                    .as_ref()
                    .is_ok_and(|body| matches!(body, Val::Bool(true))) =>
            {
                body?.as_bool()?;
            }
            Macro::ExistsOne => {
                self.meter.charge(2)?;
                into.count += 1;
            }
            Macro::TransformMap => {
                self.meter.charge(3)?;
                insert(&mut into.entries, first, body?, self.meter)?;
            }
            Macro::TransformMapEntry => {
                self.meter.charge(2)?;
                let Val::Map(entries) = body? else {
                    return Err(Error::NoOverload);
                };
                for key in entries.keys() {
                    let value = entries.value_of(&key, self.meter)?;
                    if !insert(&mut into.entries, key, value, self.meter)? {
                        return Err(failed("transformMapEntry gives a key twice"));
                    }
                }
            }
            _ => {
                self.meter
                    .charge(LIST_COST + 2 + usize::from(form == Macro::Filter))?;
                self.meter.allocate_items(1)?;
                into.items
                    .push(if form == Macro::Filter { first } else { body? });
            }
        }
        Ok(false)
    }

    fn finish(
        &mut self,
        form: Macro,
        range: &Val<'a>,
        gathered: Gathered<'a>,
    ) -> EvalResult<Val<'a>> {
        match (form, range) {
            (Macro::All | Macro::Exists, _) => gathered.verdict.undecided(),
            (Macro::ExistsOne, _) => self
                .meter
                .charge(1)
                .map(|()| Val::Bool(gathered.count == 1)),
            (Macro::TransformMap | Macro::TransformMapEntry, _) => Val::map(gathered.entries),
            (Macro::SortBy, Val::List(list)) => sorted_by(list, &gathered.items, self.meter),
            (Macro::SortBy, _) => Err(Error::NoOverload),
            _ => Val::list(gathered.items),
        }
    }
}
