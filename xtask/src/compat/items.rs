//! Whether every public item of a commit is still there, under its path.
//!
//! `cargo-semver-checks` does not follow re-exports across crates, and rustdoc does. So this
//! compares rustdoc's pages and the anchors on them. Changed signatures are left to the compiler,
//! in `programs.rs`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::{Result, build, shell};

const CRATES: [&str; 3] = ["trimtab", "trimtab_api", "trimtab_controllers"];
/// The anchors of members and trait implementations start with these.
const MEMBERS: [&str; 7] = [
    "method.",
    "tymethod.",
    "variant.",
    "structfield.",
    "associatedtype.",
    "associatedconstant.",
    "impl-",
];

pub(super) fn check(commit: &str, work: &Path) -> Result {
    let released = work.join("released");
    super::unpack(commit, &released)?;
    let (before, now) = (public_items(&released)?, public_items(&shell::root())?);
    let broken = broken(&before, &now);
    eprintln!("compared {} public items", before.len());
    if broken.is_empty() {
        Ok(())
    } else {
        Err(format!("\n  {}", broken.join("\n  ")).into())
    }
}

/// A page, and an anchor on it or `""`.
type Item = (String, String);

fn broken(before: &BTreeSet<Item>, now: &BTreeSet<Item>) -> Vec<String> {
    let has_default_now = |(page, anchor): &Item| {
        anchor
            .strip_prefix("ty")
            .is_some_and(|provided| now.contains(&(page.clone(), provided.to_owned())))
    };
    let gone = before.difference(now).filter(|item| !has_default_now(item));
    let gone = gone.map(|(page, anchor)| format!("{page}#{anchor} is gone"));
    let is_demanded = |(page, anchor): &&Item| {
        let has = |anchor: &str| before.contains(&(page.clone(), anchor.to_owned()));
        anchor.starts_with("tymethod.") && has("") && !has(SEALED)
    };
    let demanded = now.difference(before).filter(is_demanded);
    gone.chain(demanded.map(|(page, anchor)| format!("{page}#{anchor} must now be implemented")))
        .collect()
}

/// Stands among the anchors of a trait that users cannot implement.
const SEALED: &str = "sealed";

fn public_items(workspace: &Path) -> Result<BTreeSet<Item>> {
    let target = build::target_dir()?;
    let mut cargo = build::everything("doc")?;
    cargo
        .args(["--quiet", "--locked", "--no-deps", "--target-dir"])
        .arg(&target)
        .current_dir(workspace);
    // Cargo takes the crates of both trees for the same ones, unless something that it hashes
    // differs.
    if workspace != shell::root() {
        for package in super::packages(workspace)? {
            cargo.arg(format!(
                "--config=profile.dev.package.{}.codegen-units=255",
                package["name"]
            ));
        }
    }
    // Both trees write their pages to the same folders.
    let folders = CRATES.map(|name| target.join("doc").join(name));
    folders.iter().try_for_each(|folder| super::empty(folder))?;
    shell::run(&mut cargo)?;

    let mut items = BTreeSet::new();
    for folder in folders {
        for file in super::files(&folder, "html")? {
            let page = file.strip_prefix(target.join("doc"))?.display().to_string();
            // The prelude's pages are those of other crates' traits, with every type that is
            // linked.
            let html = if page.contains("prelude") {
                String::new()
            } else {
                fs::read_to_string(file)?
            };
            items.extend(
                anchors(&html)
                    .into_iter()
                    .map(|anchor| (page.clone(), anchor)),
            );
        }
    }
    Ok(items)
}

fn anchors(html: &str) -> Vec<String> {
    // It leads from the private module of an item to its public path.
    if html.contains("<title>Redirection</title>") {
        return Vec::new();
    }
    // What follows these is implemented for all types, by whichever crates are linked, or is on
    // other pages too.
    let ends = [
        "<h2 id=\"blanket-implementations\"",
        "<h2 id=\"implementors\"",
    ];
    let own = ends
        .into_iter()
        .fold(html, |html, end| html.split(end).next().unwrap_or(html));
    let ids = own
        .split(" id=\"")
        .skip(1)
        .filter_map(|rest| rest.split('"').next());
    let members = ids.filter(|id| MEMBERS.iter().any(|start| id.starts_with(start)));
    // `Freeze` and `UnsafeUnpin` cannot be named. A number tells equal anchors apart, and follows
    // the page's order.
    let members = members
        .filter(|id| !id.starts_with("impl-Freeze-") && !id.starts_with("impl-UnsafeUnpin-"));
    // The page of a re-exported type lacks its conversions into a `Box`.
    let members = members.filter(|id| !id.contains("-for-Box"));
    let members = members.map(|id| {
        id.rsplit_once('-')
            .filter(|(_, last)| last.parse::<u32>().is_ok())
            .map_or(id, |it| it.0)
    });
    let sealed = own
        .split("<pre class=\"rust item-decl\">")
        .nth(1)
        .and_then(|rest| rest.split('{').next());
    let sealed = sealed
        .filter(|head| head.contains("pub trait") && head.contains("Sealed"))
        .map(|_| SEALED);
    members
        .chain(sealed)
        .chain([""])
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(html: &str) -> BTreeSet<Item> {
        anchors(html)
            .into_iter()
            .map(|anchor| ("p".to_owned(), anchor))
            .collect()
    }

    #[test]
    fn a_removal_or_a_new_required_method_breaks_and_an_addition_does_not() {
        let before = page(r#"<a id="method.get"><a id="tymethod.name"><a id="impl-Send-for-A-1">"#);
        let grown = page(
            r#"<a id="method.get"><a id="method.name"><a id="method.put"><a id="impl-Send-for-A">"#,
        );
        assert_eq!(broken(&before, &grown), [""; 0]);
        let changed =
            page(r#"<a id="tymethod.name"><a id="tymethod.put"><a id="impl-Send-for-A">"#);
        assert_eq!(
            broken(&before, &changed),
            [
                "p#method.get is gone",
                "p#tymethod.put must now be implemented"
            ]
        );
        assert_eq!(broken(&page(""), &BTreeSet::new()), ["p# is gone"]);
    }
}
