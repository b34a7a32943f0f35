use std::fs;

use super::*;

fn pod(name: &str) -> Arc<Pod> {
    let mut pod = Pod::new(name, Default::default());
    pod.metadata.uid = name.to_owned();
    pod.metadata
        .annotations
        .insert(HASH_ANNOTATION.to_owned(), name.to_owned());
    Arc::new(pod)
}

const ALL: [Source; 3] = [Source::Api, Source::File, Source::Http];

fn leftovers(config: &PodConfig) -> [DesiredState; 3] {
    ALL.map(|source| config.update_for(source, &pod("left")).desired)
}

#[test]
fn leftovers_wait_for_all_sources_and_after_the_grace_for_their_own() {
    let mut config = PodConfig::new(ALL);
    config.set(Source::Api, []);
    config.set(Source::File, []);
    assert_eq!(leftovers(&config), [DesiredState::Hold; 3]);
    config.end_grace();
    assert_eq!(
        leftovers(&config),
        [
            DesiredState::Remove,
            DesiredState::Remove,
            DesiredState::Hold
        ]
    );
    config.set(Source::Http, []);
    assert_eq!(leftovers(&config), [DesiredState::Remove; 3]);
}

#[test]
fn a_source_speaks_only_for_its_own_pods() {
    let mut config = PodConfig::new([Source::Api, Source::File]);
    config.set(Source::Api, []);
    config.set(
        Source::File,
        [PodUpdate {
            pod: pod("left"),
            desired: DesiredState::Run,
            api_pod: None,
        }],
    );
    assert_eq!(
        leftovers(&config),
        [
            DesiredState::Remove,
            DesiredState::Run,
            DesiredState::Remove
        ]
    );
}

fn v1(name: &str, image: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec: {{containers: [{{name: c, image: {image}}}]}}\n"
    )
}

#[tokio::test]
async fn a_directory_gives_its_good_pods_and_names_the_bad() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = "version: v1beta1\ncontainers: [{name: c, image: old}]\n";
    let old_pod = "{apiVersion: v1beta1, kind: Pod, id: old, desiredState: {manifest: {containers: [{name: c, image: i}]}}}";
    for (name, content) in [
        (".hidden.yaml", v1("hidden", "i")),
        (
            "a.yaml",
            format!("\u{feff}{}", v1("web", "first").replace('\n', "\r\n")),
        ),
        ("a.yaml~", v1("backup", "i")),
        ("b.yaml", v1("web", "second")),
        ("c.yaml", "{".to_owned()),
        ("d.yaml", v1("Not_a_name", "i")),
        (
            "e.yaml",
            v1("reader", "i, envFrom: [{secretRef: {name: s}}]"),
        ),
        ("f.manifest", manifest.to_owned()),
        ("g.yaml", old_pod.to_owned()),
        ("h.yaml", "apiVersion: v1\nkind: Service".to_owned()),
    ] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    fs::create_dir(folder.path().join("inner")).unwrap();
    let result = Origin::Path(folder.path().into()).read("n").await;
    let pods = result.pods.unwrap();
    let found: Vec<_> = pods
        .iter()
        .map(|pod| (pod.name(), pod.namespace(), &*pod.spec.containers[0].image))
        .collect();
    assert_eq!(
        found,
        [
            ("web", "default", "first"),
            (pods[1].uid(), "default", "old"),
            ("old", "default", "i")
        ]
    );
    let causes = [
        "b.yaml:1: dropped the second",
        "c.yaml:",
        "metadata.name",
        "the Secret \"s\"",
        "\"Service\"",
    ];
    assert_eq!(result.problems.len(), causes.len(), "{:?}", result.problems);
    result
        .problems
        .iter()
        .zip(causes)
        .for_each(|(problem, cause)| assert!(problem.contains(cause), "{problem}"));
}

#[tokio::test]
async fn a_single_file_is_empty_when_missing_silent_when_bad_and_new_when_edited() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pod.yaml");
    let origin = Origin::Path(path.clone());
    assert_eq!(origin.read("n").await.pods, Some(Vec::new()));
    let uid_of = async |content: String| {
        fs::write(&path, content).unwrap();
        origin
            .read("n")
            .await
            .pods
            .map(|pods| pods[0].uid().to_owned())
    };
    let first = uid_of(v1("web", "one")).await.unwrap();
    assert_eq!(
        uid_of(v1("web", "one") + "# a comment").await.unwrap(),
        first
    );
    assert_ne!(uid_of(v1("web", "two")).await.unwrap(), first);
    assert_eq!(
        uid_of(v1("web", "one") + "---\n" + &v1("Bad", "one")).await,
        None
    );
}
