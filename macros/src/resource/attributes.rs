//! `#[resource(..)]`.

use darling::FromMeta;
use darling::util::Flag;
use syn::{Expr, LitStr, Type};

use crate::data::Rule;
use crate::field_path::AnyPath;
use crate::input::List;

#[derive(Default, FromMeta)]
pub(super) struct ResourceOptions {
    pub(super) group: Option<LitStr>,
    pub(super) version: Option<LitStr>,
    pub(super) kind: Option<LitStr>,
    pub(super) plural: Option<LitStr>,
    #[darling(multiple)]
    pub(super) short: Vec<LitStr>,
    #[darling(multiple)]
    pub(super) category: Vec<LitStr>,
    pub(super) cluster: Flag,
    pub(super) builtin: Flag,
    pub(super) read_only: Flag,
    pub(super) storage: Option<LitStr>,
    pub(super) storage_folder: Option<LitStr>,
    #[darling(multiple)]
    pub(super) also: Vec<List<Type>>,
    #[darling(multiple)]
    pub(super) column: Vec<Column>,
    #[darling(multiple)]
    pub(super) selectable: Vec<List<AnyPath>>,
    pub(super) scale: Option<Scale>,
    pub(super) default: Option<Expr>,
    pub(super) validate: Option<Expr>,
    #[darling(multiple)]
    pub(super) hooks: Vec<Expr>,
    #[darling(multiple)]
    pub(super) rule: Vec<Rule>,
}

#[derive(FromMeta)]
pub(super) struct Column {
    pub(super) name: LitStr,
    pub(super) path: Option<AnyPath>,
    pub(super) condition: Option<LitStr>,
    pub(super) with: Option<Expr>,
    #[darling(rename = "type")]
    pub(super) data_type: Option<LitStr>,
    pub(super) wide: Flag,
}

#[derive(FromMeta)]
pub(super) struct Scale {
    pub(super) spec: AnyPath,
    pub(super) status: AnyPath,
    pub(super) selector: Option<AnyPath>,
}
