//! An edit that the author did not think of. The scripts only create an object.

use trimtab::Rollout;
use trimtab_api::{Deployment, Pod};

use super::*;

#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1")]
struct Grid {
    metadata: ObjectMeta,
    spec: GridSpec,
    status: GridStatus,
}

#[data]
struct GridSpec {
    image: String,
    zone: Option<String>,
    /// Pods whose data is to be fetched again.
    #[field(default)]
    replace_pods: Vec<String>,
}

#[data(default)]
struct GridStatus {
    replacing: Vec<String>,
}

fn explored(script: Simulation) -> Simulation {
    script
        .apply(
            "{apiVersion: example.com/v1, kind: Grid, metadata: {name: db}, spec: {image: 'db:1'}}",
        )
        .explore::<Grid>()
}

fn servers(grid: &Grid) -> Deployment {
    let mut template = PodTemplateSpec::new(
        [("grid", grid.name())],
        Container::new("db", &grid.spec.image),
    );
    template
        .spec
        .node_selector
        .extend(grid.spec.zone.clone().map(|zone| ("zone".to_owned(), zone)));
    Deployment::new(grid.name(), 1, template)
}

/// cass-operator, 324 and 334: it changes nothing while a rollout is under way, even one that cannot end.
#[derive(Controller)]
#[controller(resource = Grid)]
struct Careful {
    deployments: Owned<Deployment>,
    #[controller(given)]
    version: Version,
}

impl Handle for Careful {
    async fn handle(&self, grid: &Grid) -> Result<Outcome> {
        if self.version == Buggy
            && self
                .deployments
                .peek(grid.key())
                .is_some_and(|it| !Rollout::of(&*it).is_done())
        {
            return Ok(Outcome::waiting("a rollout is under way"));
        }
        self.deployments.apply(grid, servers(grid)).await?;
        Ok(Outcome::done())
    }
}

#[test]
fn a_bad_spec_cannot_be_taken_back() {
    check::<Careful>("the past matters", explored);
}

/// cass-operator, 315: it waits for the replacement of a pod that does not exist.
#[derive(Controller)]
#[controller(resource = Grid)]
struct Replacing {
    deployments: Owned<Deployment>,
    pods: Cache<Pod>,
    status: StatusWriter<Grid>,
    #[controller(given)]
    version: Version,
}

impl Handle for Replacing {
    async fn handle(&self, grid: &Grid) -> Result<Outcome> {
        let pod = |name: &String| self.pods.get(grid.key().sibling(name));
        let mut replacing = std::collections::BTreeSet::from_iter(
            [&grid.status.replacing[..], &grid.spec.replace_pods].concat(),
        );
        replacing.retain(|name| pod(name).map_or(self.version == Buggy, |pod| !pod.is_ready()));
        self.status
            .update(grid, |status| {
                status.replacing = replacing.iter().cloned().collect()
            })
            .await?;
        if !replacing.is_empty() {
            return Ok(Outcome::waiting("pods are being replaced"));
        }
        self.deployments.apply(grid, servers(grid)).await?;
        Ok(Outcome::done())
    }
}

#[test]
fn a_wrong_name_blocks_all_later_edits() {
    check::<Replacing>("status.replacing", explored);
}

/// CockroachDB's operator, 918: it takes for granted that an image has a tag.
#[derive(Controller)]
#[controller(resource = Grid)]
struct Tagged {
    deployments: Owned<Deployment>,
    #[controller(given)]
    version: Version,
}

impl Handle for Tagged {
    async fn handle(&self, grid: &Grid) -> Result<Outcome> {
        let parts: Vec<_> = grid.spec.image.split(':').collect();
        let tag = if self.version == Buggy {
            parts[1]
        } else {
            parts.get(1).unwrap_or(&"latest")
        };
        let mut servers = servers(grid);
        servers
            .metadata
            .annotations
            .insert("version".to_owned(), tag.to_owned());
        self.deployments.apply(grid, servers).await?;
        Ok(Outcome::done())
    }
}

#[test]
fn an_image_without_a_tag_panics() {
    check::<Tagged>("it panics", explored);
}
