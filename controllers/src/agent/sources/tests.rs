use std::fs;

use super::*;

fn pod(name: &str) -> Arc<Pod> {
    let mut pod = Pod::new(name, Default::default());
    pod.metadata.uid = name.to_owned();
    pod.metadata.annotations.insert(HASH_ANNOTATION.to_owned(), name.to_owned());
    Arc::new(pod)
}

const ALL: [Source; 3] = [Source::Api, Source::File, Source::Http];

fn leftovers(merged: &Merged) -> [Wish; 3] {
    ALL.map(|source| merged.order_for(source, &pod("left")).wish)
}

#[test]
fn leftovers_wait_for_all_sources_and_after_the_grace_for_their_own() {
    let mut merged = Merged::new(ALL);
    merged.set(Source::Api, []);
    merged.set(Source::File, []);
    assert_eq!(leftovers(&merged), [Wish::Hold; 3]);
    merged.end_grace();
    assert_eq!(leftovers(&merged), [Wish::Remove, Wish::Remove, Wish::Hold]);
    merged.set(Source::Http, []);
    assert_eq!(leftovers(&merged), [Wish::Remove; 3]);
}

#[test]
fn a_source_speaks_only_for_its_own_pods() {
    let mut merged = Merged::new([Source::Api, Source::File]);
    merged.set(Source::Api, []);
    merged.set(Source::File, [Order { pod: pod("left"), wish: Wish::Run, shown_as: None }]);
    assert_eq!(leftovers(&merged), [Wish::Remove, Wish::Run, Wish::Remove]);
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
    let old_pod =
        "{apiVersion: v1beta1, kind: Pod, id: old, desiredState: {manifest: {containers: [{name: c, image: i}]}}}";
    for (name, content) in [
        (".hidden.yaml", v1("hidden", "i")),
        ("a.yaml", format!("\u{feff}{}", v1("web", "first").replace('\n', "\r\n"))),
        ("a.yaml~", v1("backup", "i")),
        ("b.yaml", v1("web", "second")),
        ("c.yaml", "{".to_owned()),
        ("d.yaml", v1("Not_a_name", "i")),
        ("e.yaml", v1("reader", "i, envFrom: [{secretRef: {name: s}}]")),
        ("f.manifest", manifest.to_owned()),
        ("g.yaml", old_pod.to_owned()),
        ("h.yaml", "apiVersion: v1\nkind: Service".to_owned()),
    ] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    fs::create_dir(folder.path().join("inner")).unwrap();
    let reading = Origin::Path(folder.path().into()).read("n").await;
    let pods = reading.pods.unwrap();
    let found: Vec<_> = pods.iter().map(|pod| (pod.name(), pod.namespace(), &*pod.spec.containers[0].image)).collect();
    assert_eq!(found, [("web", "default", "first"), (pods[1].uid(), "default", "old"), ("old", "default", "i")]);
    let causes = ["b.yaml:1: dropped the second", "c.yaml:", "metadata.name", "the Secret \"s\"", "\"Service\""];
    assert_eq!(reading.problems.len(), causes.len(), "{:?}", reading.problems);
    reading.problems.iter().zip(causes).for_each(|(problem, cause)| assert!(problem.contains(cause), "{problem}"));
}

#[tokio::test]
async fn a_single_file_is_empty_when_missing_silent_when_bad_and_new_when_edited() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pod.yaml");
    let origin = Origin::Path(path.clone());
    assert_eq!(origin.read("n").await.pods, Some(Vec::new()));
    let uid_of = async |content: String| {
        fs::write(&path, content).unwrap();
        origin.read("n").await.pods.map(|pods| pods[0].uid().to_owned())
    };
    let first = uid_of(v1("web", "one")).await.unwrap();
    assert_eq!(uid_of(v1("web", "one") + "# a comment").await.unwrap(), first);
    assert_ne!(uid_of(v1("web", "two")).await.unwrap(), first);
    assert_eq!(uid_of(v1("web", "one") + "---\n" + &v1("Bad", "one")).await, None);
}
