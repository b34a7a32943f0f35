//! The parts of the help that depend on the app.

use clap::Command;

use crate::App;

/// For each command, what to type after it and what that does.
const EXAMPLES: [(&str, &str, &str); 19] = [
    (
        "run",
        "-f app.yaml --until-settled",
        "Apply a file, wait for the controllers and print the result",
    ),
    (
        "run",
        "--data-dir state",
        "Keep running; then try `kubectl --kubeconfig state/kubeconfig api-resources`",
    ),
    (
        "run",
        "--kubeconfig ~/.kube/config",
        "Run on a Kubernetes cluster",
    ),
    ("convert", "-f old.yaml --to v1", "Bring a file up to date"),
    (
        "convert",
        "-f - --to v1 -o json",
        "Read standard input and print JSON",
    ),
    (
        "manifests",
        "crds | kubectl apply -f -",
        "Teach a cluster the kinds",
    ),
    (
        "manifests",
        "--image registry.example/operator:1 | kubectl apply -f -",
        "Deploy the operator",
    ),
    (
        "chart",
        "chart && helm install operator ./chart --set image=IMAGE",
        "Deploy the operator with Helm",
    ),
    (
        "types",
        "-f crds --out src/crds",
        "Write a module for each kind of another project",
    ),
    (
        "types",
        "--kubeconfig ~/.kube/config certificates.cert-manager.io",
        "Print the types of a kind that a cluster has",
    ),
    (
        "types",
        "--own -f config/crd/bases",
        "Take over the kinds of an operator in Go",
    ),
    (
        "export",
        "--data-dir state > backup.json",
        "Back up a store, even while it is in use",
    ),
    (
        "import",
        "-f backup.json --etcd http://127.0.0.1:2379",
        "Move that store to etcd",
    ),
    (
        "migrate",
        "--kubeconfig ~/.kube/config",
        "Rewrite a cluster's objects before a version is removed",
    ),
    (
        "status",
        "--data-dir state",
        "Show each queue, and what is not done",
    ),
    ("status", "website/shop", "Say why that object is stuck"),
    (
        "kubeconfig",
        "--namespace shop > shop.kubeconfig",
        "Make a credential for one namespace",
    ),
    (
        "completions",
        "bash >> ~/.bash_completion",
        "Complete in bash",
    ),
    (
        "completions",
        "fish | source",
        "Complete in this fish session",
    ),
];

const EXIT_CODES: &str = "Exit codes:
  0  All is as desired, or a signal asked to stop
  1  A time-out, a give-up, something still waiting, or another failure
  2  Bad usage or input; nothing was written";

pub(super) fn add(root: Command, app: &App) -> Command {
    let examples = |command: &str| {
        let own = EXAMPLES.iter().filter(|example| example.0 == command);
        let own = own.filter(|example| {
            cfg!(feature = "store") || command != "run" || example.1.starts_with("--kubeconfig")
        });
        let lines = own.map(|(command, rest, purpose)| {
            format!("\n  # {purpose}\n  {} {command} {rest}", app.name)
        });
        format!("Examples:{}", lines.collect::<String>())
    };
    let controllers = app.bundle.controller_names().join(", ");
    let version = match &app.version {
        Some(version) => format!("{version} (trimtab {})", env!("CARGO_PKG_VERSION")),
        None => format!("(trimtab {})", env!("CARGO_PKG_VERSION")),
    };
    let places = if cfg!(feature = "store") {
        "on an embedded store, on etcd or on Kubernetes"
    } else {
        "on Kubernetes"
    };
    let root = root
        .version(version)
        .about(format!("An operator that runs {places}"));
    root.long_about(None)
        .after_help(examples("run"))
        .mut_subcommands(|command| match command.get_name() {
            "run" => command.after_help(format!(
                "Controllers: {controllers}\n\n{}\n\n{EXIT_CODES}",
                examples("run")
            )),
            name if app
                .bundle
                .extensions
                .commands
                .iter()
                .any(|own| own.name == name) =>
            {
                command
            }
            name if EXAMPLES.iter().any(|example| example.0 == name) => {
                let text = examples(name);
                command.after_help(text)
            }
            _ => command,
        })
}
