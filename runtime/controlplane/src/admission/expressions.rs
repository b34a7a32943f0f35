//! Refuses an admission configuration whose CEL does not compile. What is stored is not judged again.

use serde_json::Value;
use trimtab_admission::Attributes;
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::Violations;
use trimtab_core::{ApiError, env};

use crate::json::Json;

/// Its field, its text and the type of its result.
type Source<'a> = (String, &'a str, Option<&'static str>);

fn sources(object: &Value) -> Vec<Source<'_>> {
    let mut all = Vec::new();
    let webhooks = object["webhooks"]
        .list()
        .iter()
        .enumerate()
        .map(|(index, webhook)| (format!("webhooks[{index}]"), webhook));
    for (at, parent) in webhooks.chain([("spec".to_owned(), &object["spec"])]) {
        for (list, field, result) in [
            ("matchConditions", "expression", Some("bool")),
            ("variables", "expression", None),
            ("validations", "expression", Some("bool")),
            ("validations", "messageExpression", Some("string")),
            ("auditAnnotations", "valueExpression", None),
        ] {
            let items = parent[list].list().iter().enumerate();
            all.extend(items.filter_map(|(index, item)| {
                Some((
                    format!("{at}.{list}[{index}].{field}"),
                    item[field].as_str()?,
                    result,
                ))
            }));
        }
    }
    all
}

pub(super) fn check(attributes: &Attributes) -> ApiResult<()> {
    let Some(object) = attributes
        .object
        .as_ref()
        .filter(|_| attributes.kind().group() == "admissionregistration.k8s.io")
    else {
        return Ok(());
    };
    let mut names = vec![
        "object",
        "oldObject",
        "request",
        "namespaceObject",
        "authorizer",
        "variables",
    ];
    names.extend(object["spec"].get("paramKind").map(|_| "params"));
    let stored: std::collections::BTreeSet<_> = attributes
        .old
        .iter()
        .flat_map(sources)
        .map(|(_, text, _)| text)
        .collect();
    let mut violations = Violations::default();
    env::block_in_place(|| {
        for (field, text, result) in sources(object)
            .into_iter()
            .filter(|(_, text, _)| !stored.contains(text))
        {
            if let Err(why) = trimtab_fields::check_admission_expression(text, &names, result) {
                violations.invalid(
                    field,
                    format_args!("{:?}: {why}", &text[..text.floor_char_boundary(300)]),
                );
            }
        }
    });
    match violations.is_empty() {
        true => Ok(()),
        false => Err(ApiError::invalid(
            attributes.kind(),
            attributes.key().name(),
            violations.into_vec(),
        )),
    }
}
