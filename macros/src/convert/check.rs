//! The rules for a conversion, one function each. The compiler itself finds fields that are not
//! mentioned.

use super::model::Conversion;
use crate::field_path::FieldPath;
use crate::input::Errors;
use crate::names;

pub(super) fn all(conversion: &Conversion, errors: &mut Errors) {
    for rule in [hub, members, lacking, version, version_names, one_way] {
        rule(conversion, errors);
    }
    let rules: &[fn(&Conversion, &mut Errors)] = if conversion.is_enum() {
        &[variants]
    } else {
        &[mapped_once, within_is_given, within_is_used]
    };
    rules.iter().for_each(|rule| rule(conversion, errors));
}

fn hub(conversion: &Conversion, errors: &mut Errors) {
    let input = conversion.input;
    if conversion.options.lacks("hub") {
        errors.at(
            &input.ident,
            "name the type that this converts to: `#[convert(hub = TheNewType)]`",
        );
    }
    if !input.generics.params.is_empty() {
        errors.at(
            &input.generics,
            "a version is one type: remove the generic parameters",
        );
    }
}

fn members(conversion: &Conversion, errors: &mut Errors) {
    for member in conversion
        .members
        .iter()
        .filter(|member| member.options.hub_lacks.is_present())
    {
        for option in ["path", "with"]
            .iter()
            .filter_map(|name| member.options.written(name))
        {
            errors.at(
                option,
                format!("`hub_lacks` says that nothing is converted: remove it or `{option}`"),
            );
        }
    }
}

fn lacking(conversion: &Conversion, errors: &mut Errors) {
    for (place, lack) in conversion.lacks().enumerate() {
        let mut overlapping = conversion
            .mapped()
            .filter(|(_, path)| lack.path.starts_with(path) || path.starts_with(&lack.path));
        let mut earlier = conversion.lacks().take(place).map(|earlier| &earlier.path);
        if let Some((member, _)) = overlapping.next() {
            errors.at(
                &lack.path,
                format!(
                    "`{}` is mapped to this: remove it from `lacks`",
                    member.name
                ),
            );
        } else if earlier
            .any(|earlier| lack.path.starts_with(earlier) || earlier.starts_with(&lack.path))
        {
            errors.at(
                &lack.path,
                "`lacks` already covers this: name each field once",
            );
        }
    }
}

fn mapped_once(conversion: &Conversion, errors: &mut Errors) {
    for (place, (member, path)) in conversion.mapped().enumerate() {
        if let Some((first, _)) = conversion
            .mapped()
            .take(place)
            .find(|(_, other)| other.names() == path.names())
        {
            let fix = "give one another `path`, or mark it `hub_lacks`";
            errors.at(
                member.name,
                format!(
                    "`{}` is mapped to the same field of the hub: {fix}",
                    first.name
                ),
            );
        }
    }
}

/// The structs that the expansion spells out: those on the way to a place, unless a field fills
/// them whole.
fn spelled_out(conversion: &Conversion) -> Vec<FieldPath> {
    let parents = conversion
        .places()
        .flat_map(|path| (1..path.steps.len()).map(|length| path.prefix(length)));
    let mut found: Vec<FieldPath> = Vec::new();
    for parent in parents.filter(|parent| !conversion.places().any(|path| parent.starts_with(path)))
    {
        if !found.iter().any(|other| other.names() == parent.names()) {
            found.push(parent);
        }
    }
    found
}

fn within_is_given(conversion: &Conversion, errors: &mut Errors) {
    // A malformed `within` has been reported already.
    if conversion.options.is_malformed("within") {
        return;
    }
    for parent in spelled_out(conversion) {
        if !conversion
            .within()
            .any(|within| within.path.names() == parent.names())
        {
            let fix = format!("`#[convert(within({}: ItsType))]`", parent.dotted());
            errors.at(
                &parent,
                format!(
                    "name the type of this struct, so that none of its fields is missed: {fix}"
                ),
            );
        }
    }
}

fn within_is_used(conversion: &Conversion, errors: &mut Errors) {
    let malformed_path = conversion
        .members
        .iter()
        .any(|member| member.options.is_malformed("path"));
    if malformed_path || conversion.options.is_malformed("lacks") {
        return;
    }
    let mut needed = spelled_out(conversion);
    for within in conversion.within() {
        match needed
            .iter()
            .position(|parent| parent.names() == within.path.names())
        {
            Some(place) => drop(needed.remove(place)),
            None => errors.at(
                &within.path,
                "no `path` or `lacks` needs this type: remove it from `within`",
            ),
        }
    }
}

fn variants(conversion: &Conversion, errors: &mut Errors) {
    for option in ["within", "version"]
        .iter()
        .filter_map(|name| conversion.options.written(name))
    {
        errors.at(option, format!("`{option}` is for a struct: remove it"));
    }
    for member in &conversion.members {
        if member
            .target
            .as_ref()
            .is_some_and(|path| path.steps.len() != 1)
        {
            errors.at(
                member.options.written("path"),
                "name a variant of the hub, as in `path = Pending`",
            );
        }
        if let Some(with) = member
            .options
            .written("with")
            .filter(|_| member.ty.is_none())
        {
            errors.at(with, "this variant has no data to convert: remove `with`");
        }
    }
    for lack in conversion.lacks().filter(|lack| lack.path.steps.len() != 1) {
        errors.at(
            &lack.path,
            "name a variant of the hub, as in `lacks(Pending)`",
        );
    }
}

fn version(conversion: &Conversion, errors: &mut Errors) {
    let options = &conversion.options;
    if options.lacks("version") {
        for option in ["group", "kind", "flat", "lenient"]
            .iter()
            .filter_map(|name| options.written(name))
        {
            errors.at(
                option,
                format!(r#"`{option}` is for the root of a version: add `version = "..."`"#),
            );
        }
    } else if !options.flat.is_present()
        && !conversion.is_enum()
        && conversion.member("metadata").is_none()
    {
        let fix =
            "add the field `metadata: ObjectMeta`, or `flat` if its fields are at the top level";
        errors.at(
            &conversion.input.ident,
            format!("a version has metadata: {fix}"),
        );
    }
}

fn version_names(conversion: &Conversion, errors: &mut Errors) {
    let options = &conversion.options;
    if let Some(version) = options
        .version
        .as_ref()
        .filter(|version| !names::is_word(&version.value()))
    {
        errors.at(version, names::WORD_RULE);
    }
    if let Some(group) = options
        .group
        .as_ref()
        .filter(|g| !g.value().is_empty() && !names::is_domain(&g.value()))
    {
        errors.at(
            group,
            r#"a group is a domain name in lower case, such as "example.com""#,
        );
    }
    for kind in options
        .kind
        .iter()
        .filter(|kind| !names::is_kind(&kind.value()))
    {
        errors.at(kind, names::KIND_RULE);
    }
}

fn one_way(conversion: &Conversion, errors: &mut Errors) {
    let options = &conversion.options;
    if options.one_way.is_present() {
        for option in ["version", "before_up"]
            .iter()
            .filter_map(|name| options.written(name))
        {
            errors.at(
                option,
                format!("`{option}` needs the way back to the hub: remove it or `one_way`"),
            );
        }
    }
}
