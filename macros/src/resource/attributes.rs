//! `#[resource(..)]`.

use darling::FromMeta;
use darling::util::{Flag, Override};
use syn::{Expr, LitStr, Type};

use crate::data::Rule;
use crate::field_path::AnyPath;
use crate::input::{List, Verbatim};

#[derive(Default, FromMeta)]
pub(super) struct ResourceOptions {
    pub(super) group: Option<LitStr>,
    pub(super) version: Option<LitStr>,
    pub(super) kind: Option<LitStr>,
    pub(super) plural: Option<LitStr>,
    pub(super) singular: Option<LitStr>,
    #[darling(multiple)]
    pub(super) short: Vec<LitStr>,
    #[darling(multiple)]
    pub(super) category: Vec<LitStr>,
    pub(super) cluster: Flag,
    pub(super) builtin: Flag,
    pub(super) read_only: Flag,
    pub(super) external: Flag,
    pub(super) controller_gen: Flag,
    pub(super) unserved: Flag,
    pub(super) deprecated: Option<Override<String>>,
    pub(super) status: Option<bool>,
    pub(super) keywords: Option<Verbatim>,
    pub(super) definition: Option<Verbatim>,
    #[darling(multiple)]
    pub(super) unconverted: Vec<List<Type>>,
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
    pub(super) description: Option<String>,
    pub(super) format: Option<String>,
}

#[derive(FromMeta)]
pub(super) struct Scale {
    pub(super) spec: AnyPath,
    pub(super) status: AnyPath,
    pub(super) selector: Option<AnyPath>,
}
