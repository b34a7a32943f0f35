//! CEL: the language, Kubernetes' libraries for it, and the rules of a schema.
//!
//! `parser` makes the tree of `syntax`, and `eval` runs it with any variables under a `meter`. Only
//! `rule` and `validate` know of `self` and `oldSelf`.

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

pub(super) use self::validate::Cel;
use super::pattern::check_pattern;

/// Kubernetes' limit, in characters.
const MAX_LENGTH: usize = 100_000;

/// Whether a new definition may have this expression. One that is stored is held to less.
pub fn check_expression(source: &str) -> Result<(), String> {
    if source.chars().count() > MAX_LENGTH {
        return Err(format!(
            "it is longer than {MAX_LENGTH} characters; split it into several rules"
        ));
    }
    let expr = parser::parse(source).map_err(|fault| fault.to_string())?;
    if expr.depth > parser::MAX_DEPTH {
        return Err(parser::Fault::TooDeep.to_string());
    }
    expr.descendants()
        .filter_map(syntax::Expr::constant_pattern)
        .try_for_each(check_pattern)
}
