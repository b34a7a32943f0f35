//! An operator that keeps a ConfigMap for each Greeting.

use trimtab::prelude::*;
use trimtab_api::ConfigMap;

/// Asks for a ConfigMap that greets someone.
#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1")]
#[resource(column(name = "Message", path = status.message))]
struct Greeting {
    metadata: ObjectMeta,
    /// What is wanted.
    spec: GreetingSpec,
    /// What was done.
    status: GreetingStatus,
}

#[data]
struct GreetingSpec {
    /// Who is greeted.
    #[field(min_length = 1)]
    whom: String,
}

#[data(default)]
struct GreetingStatus {
    /// What the ConfigMap says.
    message: String,
}

/// Writes each greeting to a ConfigMap of the same name.
#[derive(Controller)]
#[controller(resource = Greeting, adopt = false)]
struct Greetings {
    configs: Owned<ConfigMap>,
    status: StatusWriter<Greeting>,
}

impl Handle for Greetings {
    async fn handle(&self, greeting: &Greeting) -> Result<Outcome> {
        let message = format!("Hello, {}!", greeting.spec.whom);
        let config = Desired::named(greeting.name()).set("data.message", &message);
        self.configs.apply(greeting, config).await?;
        self.status
            .update(greeting, |status| status.message = message.clone())
            .await?;
        Ok(Outcome::done())
    }
}

fn app() -> App {
    App::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .types_from("crds", "src/crds")
        .controller::<Greetings>()
}

fn main() -> std::process::ExitCode {
    app().main()
}

#[cfg(test)]
mod tests {
    use trimtab::testing::{Failure, Simulation, TestCluster};

    use super::*;

    const HELLO: &str = "{apiVersion: example.com/v1, kind: Greeting, metadata: {name: hello}, spec: {whom: world}}";

    #[tokio::test(start_paused = true)]
    async fn a_greeting_gets_its_config_map() -> Result<()> {
        let cluster = TestCluster::start(app()).await?;
        cluster.apply(HELLO).await?;
        cluster.settle().await?;
        assert_eq!(
            cluster.get::<ConfigMap>("hello").await?.data["message"],
            "Hello, world!"
        );
        Ok(())
    }

    /// Runs one story many times, with crashes, failed writes and late watches. Each run must end the same,
    /// and so must those with the edits that `explore` thinks of.
    #[test]
    fn faults_change_nothing_in_a_simulation() -> Result<(), Failure> {
        let rename = |greeting: &mut Greeting| greeting.spec.whom = "moon".into();
        Simulation::new(app())
            .apply(HELLO)
            .update("hello", rename)
            .thorough()
            .explore::<Greeting>()
            .run()
    }
}
