//! The types and estimated costs of macros, which are those of the loops that Kubernetes makes of
//! them.

use super::cost::Call;
use super::size::{Contents, Size, Step, Typed, total};
use super::types::{BOOL, INT, Type};
use super::walk::Checker;
use crate::cel::schema::is_keyword;
use crate::cel::syntax::{Comprehension, Macro};

impl<'a> Checker<'a> {
    /// Only recurses, so that its stack frame is small.
    pub(super) fn comprehension(
        &mut self,
        at: usize,
        it: &'a Comprehension,
        checked: &mut Vec<Typed>,
    ) {
        let (mut parts, outer) = (Vec::new(), self.variables.len());
        self.check(&it.range, &mut parts);
        self.declare(at, it, &parts[0]);
        self.check(&it.body, &mut parts);
        if let Some(filter) = &it.filter {
            self.check(filter, &mut parts);
        }
        self.finish(at, it, &parts, outer, checked);
        self.variables.truncate(outer);
    }

    fn declare(&mut self, at: usize, it: &'a Comprehension, range: &Typed) {
        if let Some(name) = it.variables.iter().find(|name| is_keyword(name)) {
            self.error(at, format_args!("reserved identifier: {name}"));
        }
        if matches!(&*it.variables, [first, second] if first == second) {
            self.error(
                at,
                format_args!("duplicate variable name: {}", it.variables[0]),
            );
        }
        let variables = if matches!(it.form, Macro::OptMap | Macro::OptFlatMap) {
            let arguments = std::slice::from_ref(range);
            let value = self.call(
                at,
                &Call {
                    name: "value",
                    is_method: true,
                    arguments,
                    last_integer: None,
                },
            );
            vec![Typed::new(value.of, 1)]
        } else {
            self.loop_variables(it, range)
        };
        self.variables
            .extend(it.variables.iter().map(String::as_str).zip(variables));
    }

    fn loop_variables(&mut self, it: &Comprehension, range: &Typed) -> Vec<Typed> {
        let (key, value) = match &range.of {
            Type::Generic("list", item) => (INT, item[0].clone()),
            Type::Generic("map", entry) => (entry[0].clone(), entry[1].clone()),
            open @ (Type::Dyn | Type::Error | Type::Variable(_)) => {
                self.unifier.fit(&[Type::Dyn], std::slice::from_ref(open));
                (Type::Dyn, Type::Dyn)
            }
            other => {
                let why = "cannot be range of a comprehension (must be list, map, or dynamic)";
                (
                    self.error(
                        it.range.at,
                        format_args!("expression of type '{other}' {why}"),
                    ),
                    Type::Error,
                )
            }
        };
        let variable = |of, step, size: Option<Size>| {
            let typed = Typed::from(range.origin.then(step, &self.root), of, 1);
            Typed {
                known_size: typed.known_size.or(size),
                ..typed
            }
        };
        let key = variable(key, Step::Key, range.contents.map(|it| it.key));
        let value = variable(value, Step::Inner, range.contents.map(|it| it.value));
        let is_list = range
            .contents
            .map_or(range.of.name() == "list", |it| it.is_list);
        match it.variables.len() {
            1 if is_list => vec![value],
            _ => vec![key, value],
        }
    }

    /// The parts are the range, the body and the filter. The loop's variables start at `outer`.
    fn finish(
        &mut self,
        at: usize,
        it: &Comprehension,
        parts: &[Typed],
        outer: usize,
        checked: &mut Vec<Typed>,
    ) {
        let (range, body, first) = (&parts[0], &parts[1], self.variables[outer].1.clone());
        if let Some((filter, typed)) = it.filter.as_ref().zip(parts.get(2)) {
            self.expect_bool(filter.at, &typed.of);
        }
        if matches!(
            it.form,
            Macro::All | Macro::Exists | Macro::ExistsOne | Macro::Filter
        ) {
            self.expect_bool(it.body.at, &body.of);
        }
        // What the loop costs once, and in each round.
        let cost = |once: u64, each: u64| {
            let round = total(parts[1..].iter().map(|part| part.cost).chain([each]));
            total([range.cost, once, range.size().max.saturating_mul(round)])
        };
        let list = |item: &Typed, cost| Typed {
            contents: Some(Contents::of_list(item.size().or(Size::exactly(0)))),
            ..Typed::new(Type::list(item.of.clone()), cost).sized(Some(range.size()))
        };
        let mut typed = match it.form {
            Macro::All => Typed::new(BOOL, cost(1, 3)),
            Macro::Exists => Typed::new(BOOL, cost(1, 4)),
            Macro::ExistsOne => Typed::new(BOOL, cost(2, 2)),
            Macro::Filter => list(&first, cost(11, 13)),
            Macro::Map => list(body, cost(11, 12)),
            Macro::TransformMap => Typed::new(Type::map(first.of, body.of.clone()), cost(31, 3))
                .sized(Some(range.size())),
            Macro::TransformMapEntry => {
                let map = Type::map(self.unifier.variable(), self.unifier.variable());
                Typed::new(self.narrowed(it.body.at, map, &body.of), cost(31, 2))
                    .sized(Some(range.size()))
            }
            Macro::OptMap => Typed::new(
                Type::optional(body.of.clone()),
                total([range.cost, range.cost, body.cost, 13]),
            ),
            Macro::OptFlatMap => {
                let optional = Type::optional(self.unifier.variable());
                let of = self.narrowed(it.body.at, optional, &body.of);
                Typed::new(of, total([range.cost, range.cost, body.cost, 12]))
            }
            Macro::SortBy => self.undeclared(at, "sortBy"),
        };
        typed.of = self.unifier.resolved(&typed.of);
        checked.push(typed);
    }

    /// The type that was found, which must have the wanted form.
    fn narrowed(&mut self, at: usize, wanted: Type, found: &Type) -> Type {
        if !self
            .unifier
            .fit(std::slice::from_ref(found), std::slice::from_ref(&wanted))
        {
            return self.mismatch(at, &wanted, found);
        }
        self.unifier.resolved(&wanted)
    }
}
