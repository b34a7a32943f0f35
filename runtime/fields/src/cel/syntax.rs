//! The syntax tree of an expression.

/// Its height is bounded by the parser, so whatever walks or drops it may recurse.
pub(super) struct Expr {
    pub(super) kind: Box<Kind>,
    pub(super) height: u32,
    /// The nesting as Kubernetes counts it, where each operator of `a + b + c` is a level.
    pub(super) depth: u32,
    /// The offset in the source that an error about it points to.
    pub(super) at: usize,
    /// That of the operator before it, in a chain.
    pub(super) operator_at: usize,
}

pub(super) enum Kind {
    Literal(Literal),
    Name(String),
    Select {
        operand: Expr,
        field: String,
        optional: bool,
    },
    Has {
        operand: Expr,
        field: String,
    },
    Index {
        operand: Expr,
        index: Expr,
        optional: bool,
    },
    /// A method's receiver is its first argument. The name may be qualified, as in `sets.contains`.
    Call {
        name: String,
        arguments: Vec<Expr>,
        is_method: bool,
    },
    Not(Expr),
    Negate(Expr),
    /// Operators of one precedence, applied from left to right.
    Chain(Expr, Vec<(Operator, Expr)>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Conditional([Expr; 3]),
    List(Vec<Entry>),
    Map(Vec<(Expr, Entry)>),
    Comprehension(Comprehension),
}

#[derive(Clone, PartialEq)]
pub(super) enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(String),
    Bytes(Vec<u8>),
}

pub(super) struct Entry {
    pub(super) value: Expr,
    /// Written with `?`: an optional that is left out if it is empty.
    pub(super) optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

pub(super) struct Comprehension {
    pub(super) form: Macro,
    pub(super) range: Expr,
    /// An item or a key; or an index or a key, and then its value.
    pub(super) variables: Vec<String>,
    pub(super) filter: Option<Expr>,
    pub(super) body: Expr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Macro {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
    TransformMap,
    TransformMapEntry,
    SortBy,
    OptMap,
    OptFlatMap,
}

impl Kind {
    pub(super) fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Literal(_) | Self::Name(_) => Vec::new(),
            Self::Select { operand, .. }
            | Self::Has { operand, .. }
            | Self::Not(operand)
            | Self::Negate(operand) => {
                vec![operand]
            }
            Self::Index { operand, index, .. } => vec![operand, index],
            Self::Call {
                arguments: parts, ..
            }
            | Self::And(parts)
            | Self::Or(parts) => parts.iter().collect(),
            Self::Chain(first, rest) => std::iter::once(first)
                .chain(rest.iter().map(|(_, next)| next))
                .collect(),
            Self::Conditional(parts) => parts.iter().collect(),
            Self::List(items) => items.iter().map(|item| &item.value).collect(),
            Self::Map(entries) => entries
                .iter()
                .flat_map(|(key, entry)| [key, &entry.value])
                .collect(),
            Self::Comprehension(it) => [&it.range, &it.body]
                .into_iter()
                .chain(&it.filter)
                .collect(),
        }
    }
}

impl Expr {
    pub(super) fn new(kind: Kind, at: usize) -> Self {
        let levels = match &kind {
            Kind::Chain(_, rest) => rest.len() as u32,
            Kind::Select { .. } | Kind::Has { .. } | Kind::Index { .. } | Kind::Conditional(_) => 1,
            Kind::Call {
                is_method: true, ..
            }
            | Kind::Comprehension(_) => 1,
            _ => 0,
        };
        let highest = |(height, depth): (u32, u32), child: &Self| {
            (height.max(child.height), depth.max(child.depth))
        };
        let (height, depth) = kind.children().into_iter().fold((0, 0), highest);
        Self {
            kind: Box::new(kind),
            height: height + 1,
            depth: depth.saturating_add(levels),
            at,
            operator_at: at,
        }
    }

    /// Itself and all that is in it.
    pub(super) fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending
                .pop()
                .inspect(|next| pending.extend(next.kind.children()))
        })
    }

    pub(super) fn name(&self) -> Option<&str> {
        match &*self.kind {
            Kind::Name(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn literal(&self) -> Option<&Literal> {
        match &*self.kind {
            Kind::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    /// The pattern of a call such as `matches`, if it is written out.
    pub(super) fn constant_pattern(&self) -> Option<&str> {
        let Kind::Call {
            name, arguments, ..
        } = &*self.kind
        else {
            return None;
        };
        match (name.as_str(), arguments.get(1)?.literal()?) {
            ("matches" | "find" | "findAll", Literal::String(pattern)) => Some(pattern),
            _ => None,
        }
    }
}
