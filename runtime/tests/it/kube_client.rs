//! A `kube::Client` for the store or cluster that an app runs on.

use k8s_openapi::api::core::v1::Namespace;
use trimtab::prelude::*;

#[derive(Controller)]
#[controller(resource = trimtab::kinds::Namespace, fields = "metadata.name=default")]
struct Asking {
    #[controller(given)]
    kube: kube::Client,
    #[controller(given)]
    answers: tokio::sync::mpsc::UnboundedSender<usize>,
}

async fn count(client: &kube::Client) -> Result<usize> {
    Ok(kube::Api::<Namespace>::all(client.clone())
        .list(&Default::default())
        .await?
        .items
        .len())
}

impl Handle for Asking {
    async fn handle(&self, _: &trimtab::kinds::Namespace) -> Result<Outcome> {
        self.answers.send(count(&self.kube).await?)?;
        Ok(Outcome::done())
    }
}

#[tokio::test]
async fn the_caller_and_the_controllers_get_one() -> Result<()> {
    let (dir, (sender, mut answers)) = (
        tempfile::tempdir()?,
        tokio::sync::mpsc::unbounded_channel::<usize>(),
    );
    let data = dir.path().to_str().unwrap();
    let store = App::new("store")
        .given(sender)
        .controller::<Asking>()
        .start(["--in-memory", "--data-dir", data])
        .await?;
    let expected = trimtab::kinds::Namespace::client(store.cluster())
        .list(Query::all())
        .await?
        .len();
    assert_eq!(
        (answers.recv().await, count(&store.kube_client()?).await?),
        (Some(expected), expected)
    );

    let remote = App::new("remote")
        .start([
            "--kubeconfig",
            &format!("{data}/kubeconfig"),
            "--data-dir",
            data,
        ])
        .await?;
    assert_eq!(count(&remote.kube_client()?).await?, expected);
    remote.stop().await.and(store.stop().await)
}
