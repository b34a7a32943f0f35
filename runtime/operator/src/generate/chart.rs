//! A Helm chart, made of the same objects that `manifests` prints.

use std::path::PathBuf;

use serde_json::{Value, json};
use trimtab_core::Result;
use trimtab_manifest::to_yaml;

use super::folder::{Folder, NOTICE_OF_OWN_FOLDER as NOTICE};
use super::{Catalog, Files, Install, Values, Webhook, deployment, webhook};

/// Stands for the release's namespace until the objects are text. It is a valid name.
const NAMESPACE: &str = "trimtab-release-namespace";
/// Before the name of a value, it stands for that value.
const VALUE: &str = "trimtab-chart-value-";
const IF_SEVERAL: &str = "{{- if gt (int .Values.replicas) 1 }}";

/// Each value with its JSON type and meaning, in the order of `values.yaml`.
const VALUES: [(&str, &str, &str); 12] = [
    ("image", "string", "The operator's image."),
    (
        "imagePullSecrets",
        "array",
        "The Secrets that it is pulled with, each as {name: NAME}.",
    ),
    (
        "replicas",
        "integer",
        "More than one brings a disruption budget, and a spread over nodes and zones.",
    ),
    (
        "resources",
        "object",
        "The requests and limits of its container.",
    ),
    ("env", "array", "More variables, as a container has them."),
    ("args", "array", "More flags of `run`."),
    ("nodeSelector", "object", "Labels that its nodes must have."),
    ("tolerations", "array", "The taints that it bears."),
    ("affinity", "object", "What draws it to nodes and pods."),
    (
        "priorityClassName",
        "string",
        "The PriorityClass of its pods.",
    ),
    (
        "namespaced",
        "boolean",
        "Limits the operator, and its rights, to the release's namespace.",
    ),
    (
        "installCRDs",
        "boolean",
        "Turn it off if another release has the CRDs. An uninstall keeps them.",
    ),
];

pub(crate) fn folder(path: PathBuf, catalog: &Catalog, version: Option<&str>) -> Result<Folder> {
    Ok(Folder {
        path,
        files: files(catalog, version)?,
        notice: NOTICE,
        swept: &["", "templates/"],
    })
}

fn files(catalog: &Catalog, version: Option<&str>) -> Result<Files> {
    let usual = Install::new(catalog);
    let webhook = usual.needs_webhook()?.then_some(Webhook::Service);
    let [whole, limited] = [Vec::new(), vec![NAMESPACE.to_owned()]].map(|watched| Install {
        namespace: NAMESPACE.to_owned(),
        watched,
        webhook: webhook.clone(),
        ..Install::new(catalog)
    });
    let by_scope = |make: &dyn Fn(&Install<'_>) -> Result<String>| -> Result<String> {
        let (limited, whole) = (make(&limited)?, make(&whole)?);
        Ok(if limited == whole {
            whole
        } else {
            [
                "{{- if .Values.namespaced }}\n",
                &limited,
                "{{- else }}\n",
                &whole,
                "{{- end }}\n",
            ]
            .concat()
        })
    };
    let mut crds = whole.crds()?;
    for crd in &mut crds {
        // In `crds/` Helm would never upgrade them, and without this it would delete every object.
        trimtab_fields::merge_patch(
            crd,
            &json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}),
        );
    }
    let templates = [
        (
            "crds",
            only("{{- if .Values.installCRDs }}", &template(&crds)),
        ),
        ("rbac", by_scope(&|install| Ok(template(&install.rbac())))?),
        (
            "deployment",
            by_scope(&|install| Ok(deployment_template(install)))?,
        ),
        (
            "budget",
            only(IF_SEVERAL, &template(&[deployment::budget(&whole)])),
        ),
        (
            "webhook",
            by_scope(&|install| Ok(template(&webhook::objects(install)?)))?,
        ),
    ];
    let templates = templates.into_iter().filter(|(_, text)| !text.is_empty());
    let mut files: Files = templates
        .map(|(name, text)| {
            (
                format!("templates/{name}.yaml"),
                format!("{{{{- /* {NOTICE} */}}}}\n{text}"),
            )
        })
        .collect();
    let image = format!(
        "{}:{}",
        catalog.name,
        version.unwrap_or("latest").replace('+', "_")
    );
    files.extend([
        (
            "Chart.yaml".to_owned(),
            format!(
                "# {NOTICE}\n{}",
                to_yaml(&description(&catalog.name, version))
            ),
        ),
        ("values.yaml".to_owned(), defaults(&image)),
        ("values.schema.json".to_owned(), format!("{:#}\n", schema())),
    ]);
    Ok(files)
}

fn description(name: &str, version: Option<&str>) -> Value {
    let is_semantic = |version: &&str| {
        let numbers = version
            .split(['-', '+'])
            .next()
            .unwrap_or_default()
            .split('.');
        numbers
            .map(|number| number.parse::<u64>().is_ok())
            .eq([true; 3])
    };
    super::crd::without_empty(json!({
        "apiVersion": "v2",
        "name": name,
        "description": format!("The {name} operator"),
        "version": version.filter(is_semantic).unwrap_or("0.1.0"),
        "appVersion": version,
    }))
}

fn defaults(image: &str) -> String {
    let mut all = json!(Values {
        image: Some(image.to_owned()),
        replicas: Some(1),
        priority_class_name: Some(String::new()),
        ..Values::default()
    });
    (all["namespaced"], all["installCRDs"]) = (json!(false), json!(true));
    let entries = VALUES
        .map(|(name, _, meaning)| format!("\n# {meaning}\n{}", to_yaml(&json!({name: all[name]}))));
    format!("# {NOTICE}\n{}", entries.concat())
}

fn schema() -> Value {
    let entry = |(name, json_type, meaning): (&str, &str, &str)| {
        let mut schema = match name {
            "image" => json!({"minLength": 1}),
            "replicas" => json!({"minimum": 0}),
            "args" => json!({"items": {"type": "string"}}),
            "env" | "imagePullSecrets" => {
                json!({"items": {"type": "object", "required": ["name"]}})
            }
            "tolerations" => json!({"items": {"type": "object"}}),
            "nodeSelector" => json!({"additionalProperties": {"type": "string"}}),
            _ => json!({}),
        };
        (schema["type"], schema["description"]) = (json_type.into(), meaning.into());
        (name.to_owned(), schema)
    };
    // Helm gives a subchart `global`, and its condition is usually `enabled`.
    let of_subcharts = [("global", "object"), ("enabled", "boolean")]
        .map(|(name, json_type)| (name.to_owned(), json!({"type": json_type})));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": NOTICE,
        "type": "object",
        "additionalProperties": false,
        "required": ["image", "replicas"],
        "properties": VALUES.map(entry).into_iter().chain(of_subcharts).collect::<serde_json::Map<_, _>>(),
    })
}

fn only(condition: &str, text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        [condition, "\n", text, "{{- end }}\n"].concat()
    }
}

fn template(objects: &[Value]) -> String {
    let text: String = objects
        .iter()
        .map(|object| format!("---\n{}", to_yaml(object)))
        .collect();
    // An author's text must not become an action, and a namespace such as `123` must stay a string.
    text.replace("{{", r#"{{ "{{" }}"#)
        .replace(
            &format!(" {NAMESPACE}\n"),
            " {{ .Release.Namespace | quote }}\n",
        )
        .replace(NAMESPACE, "{{ .Release.Namespace }}")
}

fn deployment_template(install: &Install<'_>) -> String {
    let blank = |name: &str| format!("{VALUE}{name}");
    let values = Values {
        image: Some(blank("image")),
        replicas: None,
        resources: blank("resources").into(),
        image_pull_secrets: blank("imagePullSecrets").into(),
        env: vec![blank("env").into()],
        args: vec![blank("args")],
        node_selector: blank("nodeSelector").into(),
        tolerations: blank("tolerations").into(),
        affinity: blank("affinity").into(),
        priority_class_name: Some(blank("priorityClassName")),
    };
    let mut object = deployment::deployment(install, &values, Some(blank("spread").into()));
    object["spec"]["replicas"] = blank("replicas").into();
    let fill = |line: &str| match line.split_once(VALUE) {
        None => format!("{line}\n"),
        Some((start, "spread")) => only(
            IF_SEVERAL,
            &format!("{start}{}\n", deployment::spread(install)),
        ),
        Some((start, "replicas")) => [start, "{{ int .Values.replicas }}\n"].concat(),
        Some((start, name)) => {
            let action = if start.ends_with("- ") {
                "range"
            } else {
                "with"
            };
            only(
                &["{{- ", action, " .Values.", name, " }}"].concat(),
                &[start, "{{ toJson . }}\n"].concat(),
            )
        }
    };
    template(&[object]).lines().map(fill).collect()
}
