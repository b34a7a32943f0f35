//! `#[convert(..)]`, on a type and on its fields or variants.

use darling::FromMeta;
use darling::util::Flag;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, LitStr, Path, Token};

use crate::field_path::FieldPath;
use crate::input::List;

#[derive(Default, FromMeta)]
pub(super) struct TypeOptions {
    pub(super) hub: Option<Path>,
    #[darling(multiple)]
    pub(super) within: Vec<List<Within>>,
    #[darling(multiple)]
    pub(super) lacks: Vec<List<Lack>>,
    pub(super) one_way: Flag,
    pub(super) before_up: Option<Expr>,
    pub(super) after_down: Option<Expr>,
    pub(super) version: Option<LitStr>,
    pub(super) group: Option<LitStr>,
    #[darling(multiple)]
    pub(super) kind: Vec<LitStr>,
    pub(super) flat: Flag,
    pub(super) lenient: Flag,
}

#[derive(Default, FromMeta)]
pub(super) struct MemberOptions {
    pub(super) path: Option<Target>,
    pub(super) with: Option<Path>,
    pub(super) hub_lacks: Flag,
}

/// A path in the hub, or `self` for all of it.
pub(super) struct Target(pub(super) FieldPath);

impl FromMeta for Target {
    fn from_expr(expr: &Expr) -> darling::Result<Self> {
        match expr {
            Expr::Path(path) if path.path.is_ident("self") => {
                Ok(Self(FieldPath { steps: Vec::new() }))
            }
            _ => FieldPath::from_expr(expr).map(Self),
        }
    }
}

/// `scale: Scale`, the type of a struct inside the hub.
pub(super) struct Within {
    pub(super) path: FieldPath,
    pub(super) ty: Path,
}

impl Parse for Within {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let path = input.parse()?;
        if input.parse::<Option<Token![:]>>()?.is_none() {
            return Err(syn::Error::new_spanned(
                path,
                "give the type of this field too, as in `within(scale: Scale)`",
            ));
        }
        Ok(Self {
            path,
            ty: input.parse()?,
        })
    }
}

/// `scale.max` or `scale.max = 10`, a field or variant that only the hub has.
pub(super) struct Lack {
    pub(super) path: FieldPath,
    pub(super) value: Option<Expr>,
}

impl Parse for Lack {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let path = input.parse()?;
        Ok(Self {
            path,
            value: input
                .parse::<Option<Token![=]>>()?
                .map(|_| input.parse())
                .transpose()?,
        })
    }
}
