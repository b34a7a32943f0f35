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

fn node(kind: Kind) -> Parsed {
    Some(Expr::new(kind))
        .filter(|expr| expr.height <= MAX_HEIGHT)
        .ok_or(Fault::TooDeep)
}

/// An operand and the operators of one precedence after it. The last of them still waits for its
/// right side.
struct OpenChain {
    first: Expr,
    rest: Vec<(Operator, Expr)>,
    waiting: Operator,
    precedence: u8,
}

impl OpenChain {
    fn close(mut self, last: Expr) -> Parsed {
        self.rest.push((self.waiting, last));
        if !matches!(self.waiting, Operator::And | Operator::Or) {
            return node(Kind::Chain(self.first, self.rest));
        }
        let terms = std::iter::once(self.first)
            .chain(self.rest.into_iter().map(|(_, term)| term))
            .collect();
        node(if self.waiting == Operator::And {
            Kind::And(terms)
        } else {
            Kind::Or(terms)
        })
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
        Fault::Syntax(self.tokens[0].0, why)
    }

    fn expr(&mut self) -> Parsed {
        self.nesting += 1;
        if self.nesting > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        let first = self.operations()?;
        let expr = if self.eat("?") {
            self.conditional(first)
        } else {
            Ok(first)
        };
        self.nesting -= 1;
        expr
    }

    fn conditional(&mut self, condition: Expr) -> Parsed {
        let then = self.operations()?;
        self.expect(":", "the : of a conditional is missing")?;
        node(Kind::Conditional([condition, then, self.expr()?]))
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
            Some(chain) => chain
                .rest
                .push((std::mem::replace(&mut chain.waiting, waiting), operand)),
            None => open.push(OpenChain {
                first: operand,
                rest: Vec::new(),
                waiting,
                precedence,
            }),
        }
        Ok(None)
    }

    fn unary(&mut self) -> Parsed {
        let (nots, minuses) = (self.is_odd_run("!"), self.is_odd_run("-"));
        let (mut expr, is_negated) = match self.peek() {
            Token::Integer(_) | Token::Literal(_) => self.literal(minuses)?,
            _ => (self.primary()?, minuses),
        };
        while let Token::Sign(sign @ ("." | "[")) = self.peek() {
            self.advance();
            expr = if *sign == "." {
                self.member(expr)
            } else {
                self.index(expr)
            }?;
        }
        prefixed(expr, nots, is_negated)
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
        self.advance();
        Ok((node(Kind::Literal(literal))?, minus))
    }

    fn primary(&mut self) -> Parsed {
        if self.eat("(") {
            let inner = self.expr()?;
            self.expect(")", "a ) is missing").map(|()| inner)
        } else if self.eat("[") {
            self.list()
        } else if self.eat("{") {
            self.map()
        } else {
            self.named()
        }
    }

    fn named(&mut self) -> Parsed {
        self.eat(".");
        let Token::Word(name) = self.peek() else {
            return Err(self.fault("a value is missing"));
        };
        self.advance();
        if self.eat("(") {
            let arguments = self.separated(")", Self::expr)?;
            return node(macros::function(name, arguments).map_err(|why| self.fault(why))?);
        }
        self.name_or_message(Kind::Name((*name).to_owned()))
    }

    /// A rule has no types of message to build, so `Name{..}` becomes a call that fails if it is
    /// reached.
    fn name_or_message(&mut self, name: Kind) -> Parsed {
        match self.eat("{") {
            true => node(Kind::Call {
                name: "{}".to_owned(),
                arguments: vec![self.map()?],
                is_method: false,
            }),
            false => node(name),
        }
    }

    fn member(&mut self, operand: Expr) -> Parsed {
        let optional = self.eat("?");
        let (Token::Word(name) | Token::Quoted(name)) = self.peek() else {
            return Err(self.fault("a field's name is missing"));
        };
        self.advance();
        if !optional && self.eat("(") {
            let arguments = self.separated(")", Self::expr)?;
            return node(macros::method(operand, name, arguments).map_err(|why| self.fault(why))?);
        }
        self.name_or_message(Kind::Select {
            operand,
            field: (*name).to_owned(),
            optional,
        })
    }

    fn index(&mut self, operand: Expr) -> Parsed {
        let Entry {
            value: index,
            optional,
        } = self.entry()?;
        self.expect("]", "a ] is missing")?;
        node(Kind::Index {
            operand,
            index,
            optional,
        })
    }

    fn list(&mut self) -> Parsed {
        node(Kind::List(self.separated("]", Self::entry)?))
    }

    fn map(&mut self) -> Parsed {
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
        node(Kind::Map(entries?))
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

fn prefixed(expr: Expr, not: bool, minus: bool) -> Parsed {
    let expr = if minus {
        node(Kind::Negate(expr))?
    } else {
        expr
    };
    if not { node(Kind::Not(expr)) } else { Ok(expr) }
}
