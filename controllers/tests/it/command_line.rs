//! The command line, through the `trimtab` binary.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::settle::{binary, example};
use crate::support::Process;

const CONFIG: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\ndata:\n  colour: green\n";
const OLD_SERVICE: &str =
    "apiVersion: v1beta1\nkind: Service\nid: web\nport: 80\nselector: {app: web}\n";
const SETTLE: &str = "run --until-settled --timeout 5m -f -";

/// A folder to work in.
struct Workdir(TempDir);

#[derive(Debug)]
struct CommandOutput {
    code: i32,
    out: String,
    err: String,
}

impl Workdir {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn run(&self, arguments: &str, input: impl AsRef<[u8]>) -> CommandOutput {
        self.run_with(&[], arguments, input)
    }

    fn run_with(
        &self,
        variables: &[(&str, &str)],
        arguments: &str,
        input: impl AsRef<[u8]>,
    ) -> CommandOutput {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, input).unwrap();
        let mut command = Command::new(binary());
        command
            .args(arguments.split(' '))
            .envs(variables.iter().copied())
            .current_dir(&self.0);
        let output = command.stdin(file.reopen().unwrap()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        CommandOutput {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    /// The objects of a kind after a run.
    fn settled(&self, input: &str, kind: &str) -> Vec<Value> {
        let list: Value = serde_json::from_str(
            &self
                .run(&format!("{SETTLE} -o json"), input)
                .exits(0, &[])
                .out,
        )
        .unwrap();
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["kind"] == kind)
            .cloned()
            .collect()
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }
}

impl CommandOutput {
    #[track_caller]
    fn exits(self, code: i32, says: &[&str]) -> Self {
        assert!(
            self.code == code && says.iter().all(|text| self.err.contains(text)),
            "wanted {says:?}: {self:#?}"
        );
        self
    }
}

#[test]
fn a_run_prints_where_each_pod_landed_in_plain_text() {
    let output = Workdir::new()
        .run(
            &format!("{SETTLE} --in-memory --simulated-nodes 3"),
            example("shop.yaml"),
        )
        .exits(0, &[]);
    assert_eq!(
        output
            .out
            .lines()
            .filter(|row| row.contains(" Running ") && row.contains(" simulated-"))
            .count(),
        6
    );
    assert_eq!(
        (output.err.as_str(), output.out.contains('\u{1b}')),
        ("", false)
    );
}

#[test]
fn what_waits_or_times_out_is_named_and_the_objects_are_still_printed() {
    let output = Workdir::new().run(
        &format!("{SETTLE} --simulated-nodes 1 -o json"),
        example("too-big.yaml"),
    );
    assert!(
        output
            .exits(1, &["Pod default/too-big: scheduler is waiting"])
            .out
            .contains("\"name\": \"too-big\"")
    );

    let slow =
        example("shop.yaml").replace("\n  replicas:", "\n  minReadySeconds: 500\n  replicas:");
    let output = Workdir::new().run(
        "run --until-settled --timeout 1s --simulated-nodes 3 -f -",
        slow,
    );
    assert!(
        output
            .exits(1, &["not settled after 1s"])
            .out
            .contains("DEPLOYMENT")
    );
}

#[test]
fn each_mistake_is_named_with_its_line_and_nothing_is_written() {
    let mistakes = [
        (
            CONFIG.replace("\ndata:", "\ndate:"),
            [
                "<stdin>:12: ConfigMap \"settings\": unknown field",
                "\"data\"?",
            ],
        ),
        (
            CONFIG.replace("green", "yes"),
            ["<stdin>:13: ConfigMap \"settings\": data", "write \"yes\""],
        ),
        (
            CONFIG.replace("ConfigMap", "configmap"),
            [
                "<stdin>:9: configmap",
                "case matters, so write \"ConfigMap\"",
            ],
        ),
        (
            CONFIG.replace("v1", "v2"),
            ["<stdin>:8: ConfigMap", "no version \"v2\"; it has v1"],
        ),
        (
            CONFIG.replace("settings", "Bad_Name"),
            ["<stdin>:11: ConfigMap", "metadata.name"],
        ),
        (
            CONFIG.replace("green", "blue"),
            ["<stdin>:8: ConfigMap", "differently, at <stdin>:1"],
        ),
        (
            CONFIG.replace("  colour", "\tcolour"),
            ["<stdin>:13: ", "tab"],
        ),
    ];
    let workdir = Workdir::new();
    for (mistake, says) in mistakes {
        workdir
            .run(SETTLE, format!("{CONFIG}---\n{mistake}"))
            .exits(2, &says);
    }
    assert!(!workdir.path(".trimtab").exists());
}

#[test]
fn what_only_the_store_can_refuse_also_stops_every_write() {
    let workdir = Workdir::new();
    workdir
        .run(SETTLE, format!("{CONFIG}immutable: true"))
        .exits(0, &[]);
    let other = CONFIG.replace("settings", "other");
    let (changed, homeless) = (
        CONFIG.replace("green", "red"),
        CONFIG.replace("settings", "a\n  namespace: shop"),
    );
    workdir
        .run(SETTLE, format!("{other}---\n{changed}"))
        .exits(2, &["immutable"]);
    workdir
        .run(SETTLE, format!("{other}---\n{homeless}"))
        .exits(2, &["\"shop\" not found"]);
    assert_eq!(workdir.settled(OLD_SERVICE, "ConfigMap").len(), 1);

    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
    assert_eq!(
        workdir
            .settled(&format!("{homeless}---\n{namespace}"), "ConfigMap")
            .len(),
        2
    );
    workdir
        .run(&format!("{SETTLE} --namespace default"), homeless)
        .exits(2, &["but --namespace is \"default\""]);
}

#[test]
fn an_object_read_from_one_store_applies_to_another() {
    let read = Workdir::new().settled(CONFIG, "ConfigMap").remove(0);
    let copy = Workdir::new()
        .settled(&read.to_string(), "ConfigMap")
        .remove(0);
    assert_eq!(copy["data"]["colour"], "green");
    assert_ne!(copy["metadata"]["uid"], read["metadata"]["uid"]);
}

#[test]
fn only_the_named_controllers_run() {
    let run = |names: &str| {
        Workdir::new().run(
            &format!("{SETTLE} --in-memory --controllers {names}"),
            example("shop.yaml"),
        )
    };
    let out = run("replication").out;
    assert!(
        out.contains("DEPLOYMENT") && !out.contains("REPLICASET"),
        "{out}"
    );
    run("sheduler").exits(2, &["no controller is named \"sheduler\"", "scheduler"]);
}

#[test]
fn convert_goes_both_ways_and_refuses_a_missing_version_by_name() {
    let workdir = Workdir::new();
    let new = workdir.run("convert -f - --to v1", format!("{OLD_SERVICE}colour: red"));
    let new = new
        .exits(0, &["warning: <stdin>:6: Service \"web\": unknown field"])
        .out;
    assert!(
        new.contains("metadata:\n  name: web\n") && new.contains("port: 80"),
        "{new}"
    );
    let old: Value =
        serde_json::from_str(&workdir.run("convert -f - --to v1beta1 -o json", new).out).unwrap();
    assert_eq!((&old["id"], &old["port"]), (&"web".into(), &80.into()));
    assert_eq!(
        workdir
            .run("convert -f - --to v1beta1", CONFIG)
            .exits(2, &["ConfigMap has no version \"v1beta1\""])
            .out,
        ""
    );
}

#[test]
fn control_characters_are_printed_as_escapes() {
    let (workdir, text) = (Workdir::new(), r#""a\e[2J\x9b\nb""#);
    let pod = example("too-big.yaml");
    let runs = [
        workdir.run("convert -f - --to v1", CONFIG.replace("green", text)),
        workdir.run(
            "convert -f - --to v1 -o json",
            CONFIG.replace("green", text),
        ),
        workdir.run("convert -f - --to v1", format!("{CONFIG}{text}: 1")),
        workdir.run(
            "convert -f - --to v1 --log-format json",
            CONFIG.replace("ConfigMap", text),
        ),
        workdir.run(
            SETTLE,
            format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, type: {text}}}"),
        ),
        workdir.run(
            &format!("{SETTLE} --log trace"),
            format!("{pod}  runtimeClassName: a\n  schedulerName: {text}"),
        ),
    ];
    for (index, CommandOutput { out, err, .. }) in runs.into_iter().enumerate() {
        let all = out + &err;
        assert!(
            !all.contains(|c: char| c.is_control() && c != '\n'),
            "{all:?}"
        );
        assert!(index == 5 || all.contains("[2J"), "{all}");
    }
}

#[test]
fn variables_stand_in_for_flags() {
    let workdir = Workdir::new();
    let variables = [
        ("TRIMTAB_DATA_DIR", "state"),
        ("TRIMTAB_LOG", "info"),
        ("TRIMTAB_LOG_FORMAT", "json"),
    ];
    let logs = workdir
        .run_with(&variables, SETTLE, CONFIG)
        .exits(0, &["\"level\":\"INFO\""])
        .err;
    assert!(
        logs.lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok()),
        "{logs}"
    );
    assert!(workdir.path("state").is_dir());
}

#[test]
fn bad_usage_exits_2() {
    for (arguments, says) in [
        ("run --in-memory --kubeconfig k", "cannot be used with"),
        ("run --timeout 5s", "--until-settled"),
        ("run --until-settled --timeout 5", "with its unit"),
        ("run --log loud", "\"loud\" is not"),
        ("run -f missing.yaml", "missing.yaml: cannot be read"),
        ("run -f -", "the input is empty"),
        ("manifests --webhook-url http://localhost", "https://"),
    ] {
        Workdir::new().run(arguments, "").exits(2, &[says]);
    }
}

#[test]
fn help_has_examples_and_completions_know_added_flags() {
    let workdir = Workdir::new();
    for command in ["run", "convert", "manifests", "new"] {
        assert!(
            workdir
                .run(&format!("{command} --help"), "")
                .exits(0, &[])
                .out
                .contains(&format!("  trimtab {command} "))
        );
    }
    assert!(
        workdir
            .run("completions bash", "")
            .exits(0, &[])
            .out
            .contains("--simulated-nodes")
    );
}

#[test]
fn a_signal_ends_a_run_with_0_and_frees_its_data() {
    let workdir = Workdir::new();
    let data_dir = workdir.path("data").display().to_string();
    for signal in ["TERM", "INT"] {
        let mut process = Process::start(
            binary(),
            &["run", "--data-dir", &data_dir],
            &workdir.path("log"),
        );
        process.wait_until("it is ready", || {
            workdir.path("data/kubeconfig").exists().then_some(())
        });
        workdir
            .run("run --until-settled --data-dir data", "")
            .exits(1, &["in use"]);
        process.signal(signal);
        assert_eq!(
            crate::support::wait_until("it ends", || process.exit_status()).code(),
            Some(0),
            "{}",
            process.log()
        );
    }
}

#[test]
fn generate_finds_stale_files_and_breaking_changes() {
    let workdir = Workdir::new();
    workdir
        .run("generate --check", "")
        .exits(1, &["kinds.md is out of date"]);
    workdir.run("generate", "").exits(0, &[]);
    workdir.run("generate --check", "").exits(0, &[]);

    // The commit has a field and a version more than the program.
    let schema = workdir.path("docs/generated/schemas/configmap_v1.json");
    fs::copy(&schema, schema.with_file_name("configmap_v0.json")).unwrap();
    fs::write(
        &schema,
        fs::read_to_string(&schema)
            .unwrap()
            .replace("\"immutable\"", "\"frozen\""),
    )
    .unwrap();
    for git in [
        "init -q",
        "add .",
        "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm old",
    ] {
        assert!(
            Command::new("git")
                .args(git.split(' '))
                .current_dir(&workdir.0)
                .status()
                .unwrap()
                .success()
        );
    }
    workdir.run("generate --check", "").exits(
        1,
        &[
            "configmap_v0.json is out of date",
            "configmap_v1.json is out of date",
        ],
    );
    workdir.run("generate", "").exits(0, &[]);
    let says = [
        "ConfigMap v1: frozen: the field was removed",
        "the version was removed",
    ];
    assert_eq!(
        workdir
            .run("generate --check --against HEAD", "")
            .exits(1, &says)
            .err
            .lines()
            .count(),
        2
    );
    workdir
        .run("generate --check --against nowhere", "")
        .exits(2, &["nowhere"]);
}

#[test]
fn new_names_its_source_and_overwrites_nothing() {
    let workdir = Workdir::new();
    let cargo_file =
        |folder: &str| fs::read_to_string(workdir.path(folder).join("Cargo.toml")).unwrap();
    workdir.run("new My_Shop", "").exits(0, &[]);
    assert!(
        cargo_file("My_Shop").contains("name = \"my-shop\"")
            && cargo_file("My_Shop").contains("trimtab = { path =")
    );
    workdir
        .run("new b --git file:///a\"b --rev v1", "")
        .exits(0, &[]);
    assert!(cargo_file("b").contains(r#"trimtab = { git = "file:///a\"b", rev = "v1" }"#));
    workdir.run("new b", "").exits(2, &["not an empty folder"]);
    workdir
        .run("new c --path b", "")
        .exits(2, &["not the top folder"]);
}

/// The scaffold's code is built and tested as an example.
#[test]
fn the_tutorial_shows_the_code_that_new_writes() {
    let workdir = Workdir::new();
    workdir.run("new greeter", "").exits(0, &[]);
    let (_, rest) = include_str!("../../../docs/learn/tutorial.md")
        .split_once("```rust,no_run\n")
        .unwrap();
    let (shown, _) = rest.split_once("```").unwrap();
    assert!(
        shown.contains("fn main")
            && fs::read_to_string(workdir.path("greeter/src/main.rs"))
                .unwrap()
                .contains(shown)
    );
}

#[test]
fn the_flags_of_manifests_shape_the_deployment_and_win_over_a_file() {
    let dir = Workdir::new();
    fs::write(
        dir.path("values.yaml"),
        "\u{feff}image: a\r\nreplicas: 1\r\nresources: {limits: {cpu: 2}}\r\n",
    )
    .unwrap();
    let start = "manifests operator --controllers replication -o json --values values.yaml -n shop";
    let flags = "--replicas 3 --limits memory=1Gi --env A=b=c --arg --log-format=json --image-pull-secret pull \
                 --node-selector disk=ssd --toleration spot:NoSchedule";
    let list: Value =
        serde_json::from_str(&dir.run(&format!("{start} {flags}"), "").exits(0, &[]).out).unwrap();
    let find = |kind: &str| {
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["kind"] == kind)
    };
    assert!(find("Namespace").is_none() && find("PodDisruptionBudget").is_some());
    let spec = find("Deployment").unwrap()["spec"].to_string();
    for part in [
        r#""replicas":3"#,
        r#""limits":{"cpu":2,"memory":"1Gi"},"requests":{"cpu":"50m""#,
        r#"{"name":"A","value":"b=c"}"#,
        r#""--log-format=json"]"#,
        r#""imagePullSecrets":[{"name":"pull"}],"nodeSelector":{"disk":"ssd"}"#,
        r#"{"effect":"NoSchedule","key":"spot","operator":"Exists"}"#,
        "topologySpreadConstraints",
    ] {
        assert!(spec.contains(part), "no {part} in {spec}");
    }
    dir.run(&format!("{start} --env POD_NAME=a"), "")
        .exits(2, &["is set already"]);
    for (values, cause) in [
        ("replica: 2", "values.yaml"),
        ("{image: a, affinity: {node: 1}}", "affinity.node"),
    ] {
        fs::write(dir.path("values.yaml"), values).unwrap();
        dir.run(start, "").exits(2, &[cause]);
    }
}
