//! CEL: the language, Kubernetes' libraries for it, and the rules of a schema.
//!
//! `parser` makes the tree of `syntax`, and `eval` runs it with any variables under a `meter`. `rule`
//! and `validate` run the rules of a schema, and `activation` those of a policy. `check` judges new
//! expressions.

mod activation;
pub(super) mod check;
mod compare;
mod eval;
mod lexer;
mod library;
mod macros;
mod meter;
mod operators;
mod parser;
mod rule;
mod schema;
mod syntax;
#[cfg(test)]
mod tests;
mod time;
mod validate;
mod value;

pub use self::activation::{Activation, Cost, Expression};
pub use self::check::check_admission_expression;
pub(super) use self::library::is_url;
pub(super) use self::time::parse_duration;
pub(super) use self::validate::Cel;

/// Kubernetes' limit, in characters.
const MAX_LENGTH: usize = 100_000;

/// Holds a new expression to Kubernetes' limits. One that is stored is held to less.
fn parse_new(source: &str) -> Result<syntax::Expr, String> {
    if source.chars().count() > MAX_LENGTH {
        return Err(format!(
            "it is longer than {MAX_LENGTH} characters; split it into several rules"
        ));
    }
    let expr = parser::parse(source).map_err(|fault| fault.to_string())?;
    if expr.depth > parser::MAX_DEPTH {
        return Err(parser::Fault::TooDeep.to_string());
    }
    Ok(expr)
}
