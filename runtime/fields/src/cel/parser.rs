//! Makes a syntax tree of an expression. Its recursion is bounded, and long chains of operators
//! need none.

use super::lexer::{Token, tokens};
use super::macros;
use super::syntax::{Entry, Expr, Kind, Literal, Operator};

/// Kubernetes' limit on nesting.
pub(super) const MAX_DEPTH: u32 = 250;
const MAX_HEIGHT: u32 = 2 * MAX_DEPTH;

/// Each with its precedence.
const OPERATORS: [(&str, Operator, u8); 14] = [
    ("||", Operator::Or, 0),
    ("&&", Operator::And, 1),
    ("==", Operator::Equal, 2),
    ("!=", Operator::NotEqual, 2),
    ("<", Operator::Less, 2),
    ("<=", Operator::LessOrEqual, 2),
    (">", Operator::Greater, 2),
    (">=", Operator::GreaterOrEqual, 2),
    ("in", Operator::In, 2),
    ("+", Operator::Add, 3),
    ("-", Operator::Subtract, 3),
    ("*", Operator::Multiply, 4),
    ("/", Operator::Divide, 4),
    ("%", Operator::Remainder, 4),
];

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("at byte {0}, {1}")]
    Syntax(usize, &'static str),
    #[error("it is nested over {MAX_DEPTH} levels deep; split it into several rules")]
    TooDeep,
}

type Parsed<T = Expr> = Result<T, Fault>;

pub(super) fn parse(source: &str) -> Parsed {
    let tokens = tokens(source).map_err(|(offset, why)| Fault::Syntax(offset, why))?;
    let mut parser = Parser {
        tokens: &tokens,
        nesting: 0,
    };
    let expr = parser.expr()?;
    if *parser.peek() == Token::End {
        Ok(expr)
    } else {
        Err(parser.fault("an operator is missing"))
    }
}

fn node(kind: Kind, at: usize) -> Parsed {
    Some(Expr::new(kind, at))
        .filter(|expr| expr.height <= MAX_HEIGHT)
        .ok_or(Fault::TooDeep)
}

/// An operand and the operators of one precedence after it. The last of them still waits for its
/// right side.
struct OpenChain {
    first: Expr,
    rest: Vec<(Operator, Expr)>,
    waiting: Operator,
    waiting_at: usize,
    precedence: u8,
}

impl OpenChain {
    fn push(&mut self, mut operand: Expr) {
        operand.operator_at = self.waiting_at;
        self.rest.push((self.waiting, operand));
    }

    fn close(mut self, last: Expr) -> Parsed {
        self.push(last);
        if !matches!(self.waiting, Operator::And | Operator::Or) {
            return node(Kind::Chain(self.first, self.rest), self.waiting_at);
        }
        let terms = std::iter::once(self.first)
            .chain(self.rest.into_iter().map(|(_, term)| term))
            .collect();
        node(
            if self.waiting == Operator::And {
                Kind::And(terms)
            } else {
                Kind::Or(terms)
            },
            self.waiting_at,
        )
    }
}

struct Parser<'a> {
    /// Never empty: `End` stays.
    tokens: &'a [(usize, Token<'a>)],
    nesting: u32,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a Token<'a> {
        &self.tokens[0].1
    }

    fn offset(&self) -> usize {
        self.tokens[0].0
    }

    fn advance(&mut self) {
        self.tokens = &self.tokens[usize::from(self.tokens.len() > 1)..];
    }

    fn eat(&mut self, sign: &str) -> bool {
        matches!(self.peek(), Token::Sign(next) if *next == sign)
            .then(|| self.advance())
            .is_some()
    }

    fn expect(&mut self, sign: &str, why: &'static str) -> Parsed<()> {
        if self.eat(sign) {
            Ok(())
        } else {
            Err(self.fault(why))
        }
    }

    fn fault(&self, why: &'static str) -> Fault {
        Fault::Syntax(self.offset(), why)
    }

    fn expr(&mut self) -> Parsed {
        self.nesting += 1;
        if self.nesting > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        let first = self.operations()?;
        let at = self.offset();
        let expr = if self.eat("?") {
            self.conditional(first, at)
        } else {
            Ok(first)
        };
        self.nesting -= 1;
        expr
    }

    fn conditional(&mut self, condition: Expr, at: usize) -> Parsed {
        let then = self.operations()?;
        self.expect(":", "the : of a conditional is missing")?;
        node(Kind::Conditional([condition, then, self.expr()?]), at)
    }

    fn operations(&mut self) -> Parsed {
        let mut open = Vec::new();
        loop {
            let operand = self.unary()?;
            if let Some(whole) = self.operator_after(operand, &mut open)? {
                return Ok(whole);
            }
        }
    }

    /// Gives the whole expression if no operator follows.
    fn operator_after(
        &mut self,
        mut operand: Expr,
        open: &mut Vec<OpenChain>,
    ) -> Parsed<Option<Expr>> {
        let waiting_at = self.offset();
        let next = OPERATORS.into_iter().find(|(sign, ..)| self.eat(sign));
        while let Some(chain) =
            open.pop_if(|chain| next.is_none_or(|(.., precedence)| precedence < chain.precedence))
        {
            operand = chain.close(operand)?;
        }
        let Some((_, waiting, precedence)) = next else {
            return Ok(Some(operand));
        };
        match open
            .last_mut()
            .filter(|chain| chain.precedence == precedence)
        {
            Some(chain) => {
                chain.push(operand);
                (chain.waiting, chain.waiting_at) = (waiting, waiting_at);
            }
            None => open.push(OpenChain {
                first: operand,
                rest: Vec::new(),
                waiting,
                waiting_at,
                precedence,
            }),
        }
        Ok(None)
    }

    fn unary(&mut self) -> Parsed {
        let start = self.offset();
        let (nots, minuses) = (self.is_odd_run("!"), self.is_odd_run("-"));
        let (mut expr, is_negated) = match self.peek() {
            Token::Integer(_) | Token::Literal(_) => self.literal(minuses)?,
            _ => (self.primary()?, minuses),
        };
        while let Token::Sign(sign @ ("." | "[")) = self.peek() {
            let at = self.offset();
            self.advance();
            expr = if *sign == "." {
                self.member(expr, at)
            } else {
                self.index(expr, at)
            }?;
        }
        prefixed(expr, nots, is_negated, start)
    }

    /// Two of a sign cancel.
    fn is_odd_run(&mut self, sign: &str) -> bool {
        std::iter::from_fn(|| self.eat(sign).then_some(())).count() % 2 == 1
    }

    /// Also says whether the minus is still to be applied. A number takes it in, so that the least
    /// integer fits.
    fn literal(&mut self, minus: bool) -> Parsed<(Expr, bool)> {
        let (literal, minus) = match self.peek() {
            Token::Integer(digits) => {
                let number = i64::try_from(if minus {
                    -i128::from(*digits)
                } else {
                    i128::from(*digits)
                });
                (
                    Literal::Int(number.map_err(|_| self.fault("a number is out of range"))?),
                    false,
                )
            }
            Token::Literal(Literal::Double(number)) if minus => (Literal::Double(-number), false),
            Token::Literal(literal) => (literal.clone(), minus),
            _ => return Err(self.fault("a value is missing")),
        };
        let at = self.offset();
        self.advance();
        Ok((node(Kind::Literal(literal), at)?, minus))
    }

    fn primary(&mut self) -> Parsed {
        let at = self.offset();
        if self.eat("(") {
            let inner = self.expr()?;
            self.expect(")", "a ) is missing").map(|()| inner)
        } else if self.eat("[") {
            self.list(at)
        } else if self.eat("{") {
            self.map(at)
        } else {
            self.named(at)
        }
    }

    fn named(&mut self, start: usize) -> Parsed {
        self.eat(".");
        let Token::Word(name) = self.peek() else {
            return Err(self.fault("a value is missing"));
        };
        self.advance();
        let at = self.offset();
        if self.eat("(") {
            let arguments = self.separated(")", Self::expr)?;
            return self.function(name, arguments, at);
        }
        self.name_or_message(Kind::Name((*name).to_owned()), start)
    }

    /// A test of presence stands where its field does.
    fn function(&self, name: &str, arguments: Vec<Expr>, at: usize) -> Parsed {
        let at = arguments
            .first()
            .filter(|_| name == "has")
            .map_or(at, |field| field.at);
        node(
            macros::function(name, arguments).map_err(|why| self.fault(why))?,
            at,
        )
    }

    /// A rule has no types of message to build, so `Name{..}` becomes a call that fails if it is
    /// reached.
    fn name_or_message(&mut self, name: Kind, at: usize) -> Parsed {
        match self.eat("{") {
            true => node(
                Kind::Call {
                    name: "{}".to_owned(),
                    arguments: vec![self.map(at)?],
                    is_method: false,
                },
                at,
            ),
            false => node(name, at),
        }
    }

    fn member(&mut self, operand: Expr, dot: usize) -> Parsed {
        let optional = self.eat("?");
        let (Token::Word(name) | Token::Quoted(name)) = self.peek() else {
            return Err(self.fault("a field's name is missing"));
        };
        self.advance();
        let at = self.offset();
        if !optional && self.eat("(") {
            let arguments = self.separated(")", Self::expr)?;
            return node(
                macros::method(operand, name, arguments).map_err(|why| self.fault(why))?,
                at,
            );
        }
        self.name_or_message(
            Kind::Select {
                operand,
                field: (*name).to_owned(),
                optional,
            },
            dot,
        )
    }

    fn index(&mut self, operand: Expr, at: usize) -> Parsed {
        let Entry {
            value: index,
            optional,
        } = self.entry()?;
        self.expect("]", "a ] is missing")?;
        node(
            Kind::Index {
                operand,
                index,
                optional,
            },
            at,
        )
    }

    fn list(&mut self, at: usize) -> Parsed {
        node(Kind::List(self.separated("]", Self::entry)?), at)
    }

    fn map(&mut self, at: usize) -> Parsed {
        let entries = self.separated("}", |parser| {
            let Entry {
                value: key,
                optional,
            } = parser.entry()?;
            parser.expect(":", "the : after a key is missing")?;
            Ok((
                key,
                Entry {
                    value: parser.expr()?,
                    optional,
                },
            ))
        });
        node(Kind::Map(entries?), at)
    }

    fn entry(&mut self) -> Parsed<Entry> {
        Ok(Entry {
            optional: self.eat("?"),
            value: self.expr()?,
        })
    }

    fn separated<T>(&mut self, end: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !matches!(self.peek(), Token::Sign(next) if *next == end || *next == ",") {
            items.push(item(self)?);
            if !self.eat(",") {
                break;
            }
        }
        if items.is_empty() {
            self.eat(",");
        }
        self.expect(end, "a comma or a closing bracket is missing")
            .map(|()| items)
    }
}

fn prefixed(expr: Expr, not: bool, minus: bool, at: usize) -> Parsed {
    let expr = if minus {
        node(Kind::Negate(expr), at)?
    } else {
        expr
    };
    if not {
        node(Kind::Not(expr), at)
    } else {
        Ok(expr)
    }
}
