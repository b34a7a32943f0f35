//! Gives each part of an expression its type and its estimated cost, from the leaves up.

use std::fmt::Display;
use std::rc::Rc;

use trimtab_core::resource::violation::clipped;

use super::cost::Call;
use super::declared::Declared;
use super::overloads;
use super::size::{Contents, Origin, Size, Step, Typed, total};
use super::types::{BOOL, INT, STRING, Type, Unifier, listed};
use crate::budget::Budget;
use crate::cel::schema::is_keyword;
use crate::cel::syntax::{Expr, Kind, Literal, Operator};

const MAX_ERRORS: usize = 10;

pub(super) struct Checker<'a> {
    pub(super) unifier: Unifier,
    /// The innermost last.
    pub(super) variables: Vec<(&'a str, Typed)>,
    pub(super) root: Rc<Declared>,
    /// Each with its offset in the source.
    pub(super) errors: Vec<(usize, String)>,
    pub(super) uses_old_self: bool,
    /// The items, keys or values of each literal, whose types must end up the same.
    pub(super) alike: Vec<Vec<(usize, Type)>>,
    /// How many calls of `format` it is in. Their lists may be mixed.
    formats: usize,
    /// The items of the list that was checked last in a call of `format`.
    pub(super) format_arguments: Vec<Type>,
}

impl<'a> Checker<'a> {
    pub(super) fn new(variables: Vec<(&'a str, Type)>, root: Rc<Declared>, steps: Budget) -> Self {
        let declare = |(name, of)| (name, Typed::from(Origin::At(root.clone()), of, 1));
        Self {
            unifier: Unifier::new(steps),
            variables: variables.into_iter().map(declare).collect(),
            root,
            errors: Vec::new(),
            uses_old_self: false,
            alike: Vec::new(),
            formats: 0,
            format_arguments: Vec::new(),
        }
    }

    pub(super) fn error(&mut self, at: usize, message: impl Display) -> Type {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push((at, clipped(message, 256)));
        }
        Type::Error
    }

    pub(super) fn mismatch(&mut self, at: usize, wanted: &Type, found: &Type) -> Type {
        self.error(
            at,
            format_args!("expected type '{wanted}' but found '{found}'"),
        )
    }

    pub(super) fn undeclared(&mut self, at: usize, name: &str) -> Typed {
        let message = format_args!("undeclared reference to '{name}' (in container '')");
        Typed::new(self.error(at, message), 0)
    }

    /// Only recurses, so that its stack frame is small.
    pub(super) fn check(&mut self, expr: &'a Expr, checked: &mut Vec<Typed>) {
        if let Kind::Comprehension(it) = &*expr.kind {
            return self.comprehension(expr.at, it, checked);
        }
        let is_format = matches!(&*expr.kind, Kind::Call { name, .. } if name == "format");
        let mut parts = Vec::new();
        self.formats += usize::from(is_format);
        if self.qualified(expr).is_none() {
            for child in expr.kind.children() {
                self.check(child, &mut parts);
            }
        }
        self.formats -= usize::from(is_format);
        self.combine(expr, parts, checked);
    }

    fn combine(&mut self, expr: &'a Expr, parts: Vec<Typed>, checked: &mut Vec<Typed>) {
        let at = expr.at;
        let mut typed = match &*expr.kind {
            Kind::Literal(literal) => literal_type(literal),
            Kind::Name(name) => self.name(at, name),
            Kind::Select {
                field, optional, ..
            } => match self.qualified(expr) {
                Some(of) => Typed::from(Origin::At(self.root.clone()), of, 1),
                None => self.select(at, &parts[0], field, *optional),
            },
            Kind::Has { field, .. } => {
                self.select(at, &parts[0], field, false);
                Typed::new(BOOL, parts[0].cost)
            }
            Kind::Index { optional: true, .. } => self.operator(at, "_[?_]", &parts),
            Kind::Index { .. } => self.operator(at, "_[_]", &parts),
            Kind::Call {
                name,
                arguments,
                is_method,
            } => {
                let last_integer = match arguments.last().and_then(Expr::literal) {
                    Some(Literal::Int(number)) => Some(*number),
                    _ => None,
                };
                self.call(
                    at,
                    &Call {
                        name,
                        is_method: *is_method,
                        arguments: &parts,
                        last_integer,
                    },
                )
            }
            Kind::Not(_) => self.operator(at, "!_", &parts),
            Kind::Negate(_) => self.operator(at, "-_", &parts),
            Kind::Conditional(_) => self.operator(at, "_?_:_", &parts),
            Kind::Chain(_, rest) => {
                let step = |left, ((operator, next), right): (&(Operator, Expr), &Typed)| {
                    self.operator(
                        next.operator_at,
                        function_of(*operator),
                        &[left, right.clone()],
                    )
                };
                rest.iter().zip(&parts[1..]).fold(parts[0].clone(), step)
            }
            Kind::And(terms) | Kind::Or(terms) => {
                terms
                    .iter()
                    .zip(&parts)
                    .for_each(|(term, it)| self.expect_bool(term.at, &it.of));
                Typed::new(BOOL, total(parts.iter().map(|term| term.cost)))
            }
            Kind::List(items) => self.list(
                items
                    .iter()
                    .map(|it| (&it.value, it.optional))
                    .zip(&parts)
                    .collect(),
            ),
            Kind::Map(entries) => {
                let all = entries
                    .iter()
                    .flat_map(|(key, it)| [(key, false), (&it.value, it.optional)]);
                self.map(all.zip(&parts).collect())
            }
            Kind::Comprehension(_) => Typed::new(Type::Error, 0),
        };
        self.check_format(expr);
        typed.of = self.unifier.resolved(&typed.of);
        checked.push(typed);
    }

    pub(super) fn expect_bool(&mut self, at: usize, found: &Type) {
        if !self.unifier.fit(std::slice::from_ref(found), &[BOOL]) {
            self.mismatch(at, &BOOL, found);
        }
    }

    /// The type of a name with dots in it.
    fn qualified(&self, expr: &Expr) -> Option<Type> {
        let Kind::Select {
            operand,
            field,
            optional: false,
        } = &*expr.kind
        else {
            return None;
        };
        let is_protobuf = || {
            matches!(&*operand.kind, Kind::Select { operand, field, .. }
                if field == "protobuf" && operand.name() == Some("google"))
        };
        let named = match (operand.name(), field.as_str()) {
            (Some("authorizer"), "requestResource") => {
                let is_declared = self.variables.iter().any(|(name, _)| *name == "authorizer");
                return is_declared.then_some(Type::Plain("ResourceCheck"));
            }
            (Some("net"), "IP") => "net.IP",
            (Some("net"), "CIDR") => "net.CIDR",
            (_, "Duration") if is_protobuf() => "duration",
            (_, "Timestamp") if is_protobuf() => "timestamp",
            _ => return None,
        };
        Some(Type::Generic("type", Rc::new([Type::Plain(named)])))
    }

    fn name(&mut self, at: usize, name: &str) -> Typed {
        let _ = self
            .unifier
            .steps
            .scan(self.variables.len() * (name.len() + 4));
        if is_keyword(name) {
            return Typed::new(
                self.error(at, format_args!("reserved identifier: {name}")),
                0,
            );
        }
        if let Some((_, variable)) = self.variables.iter().rfind(|(known, _)| *known == name) {
            self.uses_old_self |= name == "oldSelf";
            return variable.clone();
        }
        let plain = [
            "bool",
            "bytes",
            "double",
            "int",
            "null_type",
            "string",
            "type",
            "uint",
        ];
        let named = match (name, plain.into_iter().find(|known| *known == name)) {
            (_, Some(name)) => Type::Plain(name),
            ("list", _) => Type::list(Type::Dyn),
            ("map", _) => Type::map(Type::Dyn, Type::Dyn),
            ("optional_type", _) => Type::optional(Type::Dyn),
            _ => return self.undeclared(at, name),
        };
        Typed::from(
            Origin::At(self.root.clone()),
            Type::Generic("type", Rc::new([named])),
            1,
        )
    }

    fn select(&mut self, at: usize, operand: &Typed, field: &str, optional: bool) -> Typed {
        let of = match operand.of.content().unwrap_or(&operand.of) {
            Type::Generic("map", parameters) => parameters[1].clone(),
            Type::Object(object) => {
                let keyword = || {
                    object
                        .0
                        .get(&format!("__{field}__"))
                        .filter(|_| is_keyword(field))
                };
                match object.0.get(field).or_else(keyword) {
                    Some(field) => field.of.clone(),
                    None => self.error(at, format_args!("undefined field '{field}'")),
                }
            }
            open @ (Type::Dyn | Type::Error | Type::Variable(_)) => {
                self.unifier.fit(&[Type::Dyn], std::slice::from_ref(open));
                Type::Dyn
            }
            other => self.error(
                at,
                format_args!("type '{other}' does not support field selection"),
            ),
        };
        let of = if optional || operand.of.content().is_some() {
            Type::optional(of)
        } else {
            of
        };
        if optional {
            return Typed::new(of, operand.cost.saturating_add(1));
        }
        let is_paid = matches!(operand.of, Type::Object(_) | Type::Generic("map", _));
        let origin = operand.origin.then(Step::Field(field), &self.root);
        Typed::from(origin, of, operand.cost.saturating_add(is_paid.into()))
    }

    pub(super) fn operator(&mut self, at: usize, name: &str, arguments: &[Typed]) -> Typed {
        self.call(
            at,
            &Call {
                name,
                is_method: false,
                arguments,
                last_integer: None,
            },
        )
    }

    /// With a `dyn` argument several overloads may fit. The dearest counts.
    pub(super) fn call(&mut self, at: usize, call: &Call<'_>) -> Typed {
        let given: Vec<_> = call
            .arguments
            .iter()
            .map(|argument| argument.of.clone())
            .collect();
        let (mut result, mut cost, mut size, mut first) = (None, 0, None, None);
        for overload in overloads::of(call.name, call.is_method) {
            if self.unifier.steps.spend(16).is_err() {
                break;
            }
            let mut signature = overload.instantiate(&mut self.unifier);
            let returned = signature.pop().unwrap_or(Type::Error);
            if self.unifier.fit(&given, &signature) {
                let returned = self.unifier.resolved(&returned);
                result = Some(if result.is_none_or(|it| it == returned) {
                    returned
                } else {
                    Type::Dyn
                });
                let (own_cost, own_size) = call.estimate(&signature);
                cost = cost.max(own_cost);
                size = size.into_iter().chain(own_size).reduce(Size::or);
                first.get_or_insert(signature.first().map_or("", Type::name));
            }
        }
        match result {
            Some(of) => self.result(
                call,
                first.unwrap_or_default(),
                Typed::new(of, cost).sized(size),
            ),
            None => self.unfit(at, call, &given),
        }
    }

    /// Adds the cost of the arguments, and what the result inherits from them.
    fn result(&self, call: &Call<'_>, first_parameter: &str, typed: Typed) -> Typed {
        let cost = total(call.arguments.iter().map(|it| it.cost).chain([typed.cost]));
        match (call.name, call.arguments) {
            ("_?_:_", [condition, a, b]) => Typed {
                cost: condition.cost.saturating_add(a.cost.max(b.cost)),
                contents: Contents::either(a.contents, b.contents),
                ..typed
            },
            ("_+_", [a, b]) => Typed {
                cost,
                contents: Contents::either(a.contents, b.contents),
                ..typed
            },
            ("dyn", [it]) => Typed {
                cost,
                contents: it.contents,
                ..typed
            }
            .sized(it.known_size),
            ("_[_]", [within, _]) if first_parameter != "optional_type" => {
                Typed::from(within.origin.then(Step::Inner, &self.root), typed.of, cost)
                    .sized(within.contents.map(|contents| contents.value))
            }
            _ => Typed { cost, ..typed },
        }
    }

    fn unfit(&mut self, at: usize, call: &Call<'_>, given: &[Type]) -> Typed {
        let name = call.name;
        if [false, true]
            .iter()
            .all(|is_method| overloads::of(name, *is_method).next().is_none())
        {
            return self.undeclared(at, name);
        }
        let given: Vec<_> = given.iter().map(|of| self.unifier.settled(of)).collect();
        let (receiver, rest) = given.split_at(usize::from(call.is_method));
        let (dot, receiver, rest) = (
            if call.is_method { "." } else { "" },
            listed(receiver),
            listed(rest),
        );
        let message = format_args!(
            "found no matching overload for '{name}' applied to '{receiver}{dot}({rest})'"
        );
        Typed::new(self.error(at, message), 0)
    }

    fn list(&mut self, items: Vec<Part<'_>>) -> Typed {
        let (of, size) = self.join(&items);
        let cost = total(items.iter().map(|(_, item)| item.cost).chain([10]));
        let list = Typed::new(Type::list(of), cost).sized(Some(Size::exactly(items.len())));
        Typed {
            contents: Some(Contents::of_list(size)),
            ..list
        }
    }

    /// Keys and values take turns.
    fn map(&mut self, parts: Vec<Part<'_>>) -> Typed {
        let side = |start| Vec::from_iter(parts.iter().skip(start).step_by(2).copied());
        let ((key_type, key), (value_type, value)) = (self.join(&side(0)), self.join(&side(1)));
        let cost = total(parts.iter().map(|(_, part)| part.cost).chain([30]));
        let map = Typed::new(Type::map(key_type, value_type), cost)
            .sized(Some(Size::exactly(parts.len() / 2)));
        Typed {
            contents: Some(Contents {
                is_list: false,
                key,
                value,
            }),
            ..map
        }
    }

    /// The type and the size that some parts of a literal have in common.
    fn join(&mut self, parts: &[Part<'_>]) -> (Type, Size) {
        let (mut joined, mut alike) = (None::<Type>, Vec::new());
        for ((expr, is_optional), Typed { of, .. }) in parts {
            let of = match of.content() {
                Some(content) if *is_optional => content.clone(),
                None if *is_optional && *of != Type::Dyn => {
                    self.mismatch(expr.at, &Type::optional(of.clone()), of)
                }
                _ => of.clone(),
            };
            alike.push((expr.at, of.clone()));
            joined = Some(match joined {
                None => of,
                Some(before)
                    if self
                        .unifier
                        .fit(std::slice::from_ref(&before), std::slice::from_ref(&of)) =>
                {
                    before.more_general(of)
                }
                Some(_) => Type::Dyn,
            });
        }
        if self.formats == 0 {
            self.alike.push(alike);
        } else {
            self.format_arguments = parts.iter().map(|(_, part)| part.of.clone()).collect();
        }
        let size = parts.iter().map(|(_, part)| part.size()).reduce(Size::or);
        (
            joined.unwrap_or_else(|| self.unifier.variable()),
            size.unwrap_or(Size::exactly(0)),
        )
    }
}

/// A part of a literal: its source, whether it has a `?`, and its type.
type Part<'p> = ((&'p Expr, bool), &'p Typed);

fn literal_type(literal: &Literal) -> Typed {
    let (of, size) = match literal {
        Literal::Null => (Type::Plain("null_type"), 1),
        Literal::Bool(_) => (BOOL, 1),
        Literal::Int(_) => (INT, 1),
        Literal::Uint(_) => (Type::Plain("uint"), 1),
        Literal::Double(_) => (Type::Plain("double"), 1),
        Literal::String(text) => (STRING, text.chars().count()),
        Literal::Bytes(bytes) => (Type::Plain("bytes"), bytes.len()),
    };
    Typed::new(of, 0).sized(Some(Size::exactly(size)))
}

fn function_of(operator: Operator) -> &'static str {
    match operator {
        Operator::Or => "_||_",
        Operator::And => "_&&_",
        Operator::Equal => "_==_",
        Operator::NotEqual => "_!=_",
        Operator::Less => "_<_",
        Operator::LessOrEqual => "_<=_",
        Operator::Greater => "_>_",
        Operator::GreaterOrEqual => "_>=_",
        Operator::In => "@in",
        Operator::Add => "_+_",
        Operator::Subtract => "_-_",
        Operator::Multiply => "_*_",
        Operator::Divide => "_/_",
        Operator::Remainder => "_%_",
    }
}
