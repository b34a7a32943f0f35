//! Import, from small registries that the tests serve on loopback.

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use trimtab::testing::Fake;

use super::*;
use crate::openshift::import::{self, CHECKED, INSECURE};

/// The status, any header and the body.
type Reply = (u16, String, String);

/// Serves plain HTTP, and gives its address. `reply` gets the address and the head of each request.
async fn serve(reply: impl Fn(&str, &str) -> Reply + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let own = address.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n")
                && head.first().is_none_or(|first| b"GH".contains(first))
            {
                head.push(stream.read_u8().await.unwrap());
            }
            if b"GH".contains(&head[0]) {
                let head_only = head[0] == b'H';
                let (status, header, body) = reply(&own, &String::from_utf8(head).unwrap());
                let header = if header.is_empty() {
                    header
                } else {
                    header + "\r\n"
                };
                let sent = if head_only { "" } else { &body };
                let answer = format!(
                    "HTTP/1.1 {status} -\r\n{header}content-length: {}\r\n\r\n{sent}",
                    body.len()
                );
                stream.write_all(answer.as_bytes()).await.unwrap();
            }
        }
    });
    address
}

fn status(code: u16) -> Reply {
    (code, String::new(), String::new())
}

async fn importing(repository: &str, is_insecure: bool) -> Fixture {
    let fixture = Fixture(
        TestCluster::start(App::new("test").with(import::bundle()))
            .await
            .unwrap(),
    );
    let mut manifest = stream("app");
    manifest["metadata"]["annotations"] = json!({INSECURE: is_insecure.to_string()});
    manifest["spec"] = json!({"dockerImageRepository": repository, "tags": [{"name": "own", "from": {"name": "other:1"}}]});
    fixture.apply(manifest).await.unwrap();
    fixture
}

async fn note(fixture: &Fixture) -> Option<String> {
    fixture.until_quiet().await.unwrap();
    fixture
        .the::<ImageStream>("app")
        .await
        .annotation(CHECKED)
        .map(str::to_owned)
}

fn guarded(address: &str, head: &str, digit: char) -> Reply {
    let page = |tags: Value, link: &str| (200, link.to_owned(), json!({"tags": tags}).to_string());
    match head.split(' ').nth(1).unwrap() {
        "/token?service=a%2Cb&scope=repository%3Ashop%2Fapp%3Apull" => {
            (200, String::new(), r#"{"token":"open"}"#.into())
        }
        _ if !head.contains("authorization: Bearer open") => (
            401,
            format!(r#"www-authenticate: Bearer realm="http://{address}/token",service="a,b""#),
            String::new(),
        ),
        "/v2/shop/app/tags/list?n=100" => page(
            json!(["gone", "latest"]),
            r#"link: </v2/shop/app/tags/list?last=latest>; rel="next""#,
        ),
        "/v2/shop/app/tags/list?last=latest" => page(json!(["moved", "own", "../odd"]), ""),
        "/v2/shop/app/manifests/gone" => status(404),
        "/v2/shop/app/manifests/moved" => (307, "location: /elsewhere".into(), String::new()),
        "/elsewhere" => status(200),
        _ => (
            200,
            format!(
                "docker-content-digest: sha256:{}",
                digit.to_string().repeat(64)
            ),
            String::new(),
        ),
    }
}

#[tokio::test]
async fn tags_are_read_page_by_page_with_a_token_and_again_only_on_request() {
    let digit = Arc::new(Mutex::new('1'));
    let served = digit.clone();
    let repository =
        serve(move |address, head| guarded(address, head, *served.lock())).await + "/shop/app";
    let fixture = importing(&repository, true).await;
    note(&fixture).await.unwrap().parse::<Time>().unwrap();
    *digit.lock() = '2';
    for (clears, expected) in [(false, "latest 1, moved e"), (true, "latest 21, moved e")] {
        let edit = |it: &mut ImageStream| {
            _ = it
                .metadata
                .annotations
                .remove(if clears { CHECKED } else { "" })
        };
        fixture
            .client()
            .update(&*fixture.the::<ImageStream>("app").await, edit)
            .await
            .unwrap();
        fixture.settle().await.unwrap();
        let stream = fixture.the::<ImageStream>("app").await;
        let digits = |history: &TagHistory| {
            history
                .items
                .iter()
                .map(|it| &it.image[7..8])
                .collect::<String>()
        };
        let found: Vec<_> = stream
            .status
            .tags
            .iter()
            .map(|it| format!("{} {}", it.tag, digits(it)))
            .collect();
        assert_eq!(found.join(", "), expected);
        assert!(
            stream
                .newest("latest")
                .unwrap()
                .starts_with(&format!("{repository}@sha256:"))
        );
    }
}

#[tokio::test]
async fn the_token_does_not_follow_a_redirect_to_another_origin() {
    let heads = Arc::new(Mutex::new(Vec::new()));
    let noted = heads.clone();
    let other = serve(move |_, head| {
        noted.lock().push(head.to_owned());
        status(200)
    });
    let other = other.await;
    let registry = serve(move |address, head| match guarded(address, head, '1') {
        (307, ..) => (307, format!("location: //{other}/elsewhere"), String::new()),
        reply => reply,
    });
    let fixture = importing(&(registry.await + "/shop/app"), true).await;
    note(&fixture).await.unwrap().parse::<Time>().unwrap();
    let heads = heads.lock();
    assert!(
        !heads.is_empty() && !heads.concat().contains("authorization"),
        "{heads:?}"
    );
}

#[tokio::test]
async fn a_manifest_is_fetched_only_if_a_head_gives_no_digest() {
    let (pulls, stated) = (
        Arc::new(Mutex::new(Vec::new())),
        format!("sha256:{}", "1".repeat(64)),
    );
    let (noted, header) = (pulls.clone(), format!("docker-content-digest: {stated}"));
    let registry = serve(move |_, head| {
        let Some((_, tag)) = head.split(' ').nth(1).unwrap().split_once("/manifests/") else {
            return (
                200,
                String::new(),
                r#"{"tags":["gone","plain","refusing","silent"]}"#.into(),
            );
        };
        let is_get = head.starts_with("GET");
        noted.lock().extend(is_get.then(|| tag.to_owned()));
        match tag {
            "gone" => status(404),
            "refusing" if !is_get => status(405),
            "silent" => (200, String::new(), "{}".into()),
            _ => (200, header.clone(), "{}".into()),
        }
    });
    let fixture = importing(&(registry.await + "/app"), true).await;
    note(&fixture).await.unwrap().parse::<Time>().unwrap();
    let stream = fixture.the::<ImageStream>("app").await;
    let images: Vec<_> = stream
        .status
        .tags
        .iter()
        .map(|it| it.items[0].image.clone())
        .collect();
    assert_eq!(
        images,
        [
            stated.clone(),
            stated,
            format!("sha256:{}", crate::web::tls::digest(b"{}"))
        ]
    );
    pulls.lock().sort();
    assert_eq!(*pulls.lock(), ["refusing", "silent"]);
}

#[tokio::test]
async fn what_asking_again_cannot_mend_ends_up_in_the_annotation() {
    let empty = serve(|_, head| {
        status(if head.starts_with("GET /v2/ ") {
            200
        } else {
            404
        })
    })
    .await;
    let other = serve(|_, _| status(404)).await;
    // It is bound, so that nothing else has the port, and does not listen.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let table = [
        (format!("{empty}/App"), "is no repository"),
        (format!("{empty}/app"), "has no repository app"),
        (format!("{other}/app"), "is no registry"),
        (
            format!("{}/app", closed.local_addr().unwrap()),
            "there is no registry",
        ),
    ];
    for (repository, why) in table {
        let note = note(&importing(&repository, true).await).await.unwrap();
        assert!(note.contains(why), "{note}");
    }
    assert_eq!(note(&importing("", true).await).await, None);
}

#[tokio::test]
async fn another_error_is_retried_without_a_note() {
    let failures = Mutex::new(1u32);
    let flaky = serve(move |_, head| {
        match head.contains("/tags/") && std::mem::take(&mut *failures.lock()) > 0 {
            true => status(503),
            false => (200, String::new(), r#"{"tags":["latest"]}"#.into()),
        }
    });
    let fixture = importing(&(flaky.await + "/app"), true).await;
    note(&fixture).await.unwrap().parse::<Time>().unwrap();
    assert!(
        fixture
            .the::<ImageStream>("app")
            .await
            .newest("latest")
            .is_some()
    );
}

#[tokio::test(start_paused = true)]
async fn a_silent_registry_times_out_and_a_secure_stream_never_falls_back_to_http() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (is_insecure, scheme) in [(true, "http://"), (false, "https://")] {
        let fixture = importing(
            &format!("{}/app", silent.local_addr().unwrap()),
            is_insecure,
        )
        .await;
        let unfinished = fixture.until_quiet().await.unwrap().concat();
        assert!(
            unfinished.contains(scheme) && unfinished.contains("no answer within 30 s"),
            "{unfinished}"
        );
        assert_eq!(note(&fixture).await, None);
    }
}

#[test]
fn simulation_of_imports_records_each_image_once() {
    let lookup = |registry: Fake<()>| {
        import::Lookup(Arc::new(move |stream| {
            let (registry, digest) = (
                registry.clone(),
                format!("sha256:{}", stream.annotation("pushed").unwrap_or("1")),
            );
            async move {
                Ok(registry
                    .call("tags", |()| [("latest".to_owned(), digest)].into())
                    .await?)
            }
            .boxed()
        }))
    };
    let push = |stream: &mut ImageStream| {
        stream
            .metadata
            .annotations
            .insert("pushed".into(), "2".into());
        import::request(stream, "second");
    };
    let script = Simulation::new(App::new("test").with(import::bundle())).fake(lookup);
    let script = script
        .apply(stream("app"))
        .settle()
        .update("app", push)
        .invariant("no image twice", |state| {
            let tags = state
                .get::<ImageStream>("app")
                .map(|it| it.status.tags.clone())
                .unwrap_or_default();
            let repeats = |history: &&TagHistory| {
                history
                    .items
                    .windows(2)
                    .any(|pair| pair[0].image == pair[1].image)
            };
            tags.iter()
                .find(repeats)
                .map_or(Ok(()), |it| Err(format!("{it:?}")))
        });
    script.run().unwrap();
    let script = script.ignore_history::<ImageStream>(&["status", "metadata.annotations"]);
    // A tag's history has only the images that were there long enough to be seen.
    script
        .without(trimtab::testing::Fault::Hurry)
        .explore::<ImageStream>()
        .seeds(20)
        .run()
        .unwrap();
}
