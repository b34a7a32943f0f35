//! Gets and lists.

use std::sync::Arc;

use bytes::Bytes;
use trimtab_admission::scale_of;
use trimtab_core::backend::{
    ApiError, ApiReason, ApiResult, Backend, Document, ListOptions, Page, Revision,
};
use trimtab_core::resource::ViolationKind;
use trimtab_http::{JSON, Response, answer, stream_answer};

use super::access::{RequestContent, authorize};
use super::catalog::ApiResource;
use super::query::{Query, invalid_option};
use super::status::json_answer;
use super::view::View;
use super::{Api, Call, bad_request};

/// About how much is copied for a client at a time.
pub(super) const CHUNK_BYTES: usize = 64 << 10;

pub(super) async fn get(api: &Api, call: &Call) -> ApiResult<Response> {
    let document =
        match authorize(api, &call.caller.scope, &call.target, RequestContent::None).await? {
            Some(allowed) => allowed,
            None if call.as_of.is_some() => {
                let (kind, filter) = (&call.target.served.kind, call.query.filter(&call.target)?);
                let options = ListOptions {
                    filter,
                    ..ListOptions::default()
                };
                let mut page = api.registry.list_as_of(kind, options, call.as_of).await?;
                page.items
                    .pop()
                    .ok_or_else(|| ApiError::not_found(kind, &call.target.key()))?
            }
            None => {
                api.registry
                    .get(&call.target.served.kind, &call.target.key())
                    .await?
            }
        };
    object_answer(200, call, &document)
}

pub(super) fn object_answer(code: u16, call: &Call, document: &Document) -> ApiResult<Response> {
    Ok(match call.target.subresource {
        Some("scale") => json_answer(code, &scale_of(document)?),
        _ => answer(code, JSON, call.view.object(&call.target.served, document)?),
    })
}

pub(super) async fn list(api: &Api, call: &Call) -> ApiResult<Response> {
    let (served, query) = (&call.target.served, &call.query);
    let filter = query.filter(&call.target)?;
    authorize(
        api,
        &call.caller.scope,
        &call.target,
        RequestContent::Selected(&filter),
    )
    .await?;
    let (wanted, exactly) = wanted_revision(query)?;
    // A flat list has no place for the token of the next page.
    let limit = query
        .number::<i64>("limit")?
        .filter(|limit| *limit > 0 && !served.flat);
    let limit = limit.and_then(|limit| usize::try_from(limit).ok());
    let resume = query.text("continue").map(str::to_owned);
    let options = ListOptions {
        filter,
        limit,
        resume,
    };
    let as_of = wanted
        .filter(|wanted| exactly && *wanted <= api.registry.revision())
        .or(call.as_of);
    let page = api
        .registry
        .list_as_of(&served.kind, options, as_of)
        .await?;
    check_not_older(page.revision, wanted)?;
    if exactly && Some(page.revision) != wanted {
        return Err(ApiError::new(
            ApiReason::Expired,
            "this replica had not seen that resource version; list anew",
        ));
    }
    list_answer(call.view, served, page)
}

/// The revision that a list may not be older than, and whether it must be that very one.
fn wanted_revision(query: &Query) -> ApiResult<(Option<Revision>, bool)> {
    let refuse = |kind, problem| Err(invalid_option(kind, "resourceVersionMatch", problem));
    let revision = query.revision()?;
    if query.switch("sendInitialEvents").is_some() {
        return Err(invalid_option(
            ViolationKind::Forbidden,
            "sendInitialEvents",
            "it is only for a watch",
        ));
    }
    if revision.is_some() && query.text("continue").is_some() {
        return Err(bad_request(
            "specifying resource version is not allowed when using continue",
        ));
    }
    match query.text("resourceVersionMatch") {
        None => Ok((revision, false)),
        Some(_) if query.text("resourceVersion").is_none() => {
            refuse(ViolationKind::Forbidden, "give resourceVersion")
        }
        Some("NotOlderThan") => Ok((revision, false)),
        Some("Exact") if revision.is_some() => Ok((revision, true)),
        Some("Exact") => refuse(
            ViolationKind::Forbidden,
            "Exact needs a resourceVersion other than 0",
        ),
        Some(_) => refuse(ViolationKind::NotSupported, "use Exact or NotOlderThan"),
    }
}

/// client-go knows this error by its words, and lists again without a version.
pub(super) fn check_not_older(current: Revision, wanted: Option<Revision>) -> ApiResult<()> {
    match wanted.filter(|wanted| *wanted > current) {
        None => Ok(()),
        Some(wanted) => {
            let message =
                format!("Timeout: Too large resource version: {wanted}, current: {current}");
            Err(ApiError::new(ApiReason::OutcomeUnknown, message))
        }
    }
}

pub(super) fn list_answer(
    view: View,
    served: &Arc<ApiResource>,
    page: Page,
) -> ApiResult<Response> {
    if served.serving.flat_items.is_none() && page.items.iter().any(Document::is_expanded) {
        return Ok(expanded_list_answer(view, served.clone(), page));
    }
    let items = page
        .items
        .iter()
        .map(|document| list_item(view, served, document))
        .collect::<ApiResult<Vec<_>>>()?;
    let mut pieces = vec![Bytes::from(view.list_head(
        served,
        page.revision,
        page.resume.as_deref(),
    ))];
    push_separated(&mut pieces, &items);
    if let Some(alias) = served.serving.flat_items.filter(|_| served.flat) {
        pieces.push(format!("],{alias:?}:[").into());
        push_separated(&mut pieces, &items);
    }
    pieces.push(Bytes::from_static(b"]}\n"));
    if pieces.iter().map(Bytes::len).sum::<usize>() <= CHUNK_BYTES {
        return Ok(answer(200, JSON, pieces.concat()));
    }
    Ok(stream_answer(
        JSON,
        futures::stream::iter(chunks(pieces).map(Ok)),
    ))
}

/// Makes each item as it is sent, since together they may be far larger than all that is stored.
fn expanded_list_answer(view: View, served: Arc<ApiResource>, page: Page) -> Response {
    let head = view.list_head(&served, page.revision, page.resume.as_deref());
    let items = page
        .items
        .into_iter()
        .enumerate()
        .map(move |(number, document)| {
            let item = view
                .item(&served, &document)
                .map_err(std::io::Error::other)?;
            Ok(if number == 0 {
                item
            } else {
                [b",", &*item].concat().into()
            })
        });
    let pieces = [Ok(head.into())]
        .into_iter()
        .chain(items)
        .chain([Ok(Bytes::from_static(b"]}\n"))]);
    stream_answer(JSON, futures::stream::iter(pieces))
}

/// An item in two pieces. As in Kubernetes, that of a built-in list does not repeat its type.
fn list_item(view: View, served: &ApiResource, document: &Document) -> ApiResult<[Bytes; 2]> {
    let item = view.item(served, document)?;
    if view != View::Whole || served.flat || !served.kind.spec().builtin {
        return Ok([Bytes::new(), item]);
    }
    let start = [
        r#"{"apiVersion":""#,
        &served.api_version,
        r#"","kind":""#,
        &served.name,
        r#"","#,
    ];
    if let Some(rest) = start
        .into_iter()
        .try_fold(&*item, |rest, part| rest.strip_prefix(part.as_bytes()))
    {
        return Ok([Bytes::from_static(b"{"), item.slice_ref(rest)]);
    }
    // A converted object has its fields in another order.
    let mut object = trimtab_core::resource::json::parse(&item)
        .map_err(|error| ApiError::new(ApiReason::Internal, error))?;
    trimtab_fields::merge_patch(
        &mut object,
        &serde_json::json!({ "apiVersion": null, "kind": null }),
    );
    Ok([Bytes::new(), object.to_string().into()])
}

fn push_separated(pieces: &mut Vec<Bytes>, items: &[[Bytes; 2]]) {
    for (number, item) in items.iter().enumerate() {
        pieces.extend((number > 0).then(|| Bytes::from_static(b",")));
        pieces.extend(item.clone());
    }
}

/// Joins pieces as they are sent, so that a long list is never copied whole.
fn chunks(pieces: Vec<Bytes>) -> impl Iterator<Item = Bytes> {
    let mut pieces = pieces.into_iter();
    std::iter::from_fn(move || {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8);
        while let Some(piece) = (chunk.len() < CHUNK_BYTES).then(|| pieces.next()).flatten() {
            chunk.extend_from_slice(&piece);
        }
        (!chunk.is_empty()).then(|| chunk.into())
    })
}
