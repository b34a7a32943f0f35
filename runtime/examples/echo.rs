//! The smallest operator: it copies `spec.value` to `status.value`. The benchmarks compare it with
//! one in kube-rs.

use trimtab::prelude::*;

#[derive(Resource, Clone)]
#[resource(group = "bench.example.com", version = "v1", plural = "echoes")]
struct Echo {
    metadata: ObjectMeta,
    spec: EchoSpec,
    status: Option<EchoStatus>,
}

#[data]
struct EchoSpec {
    value: i64,
    payload: String,
}

#[data]
struct EchoStatus {
    value: i64,
}

#[derive(Controller)]
#[controller(resource = Echo)]
struct Echoes {
    status: StatusWriter<Echo>,
}

impl Handle for Echoes {
    async fn handle(&self, echo: &Echo) -> Result<Outcome> {
        self.status
            .update(echo, |status| status.value = echo.spec.value)
            .await?;
        Ok(Outcome::done())
    }
}

fn main() -> std::process::ExitCode {
    App::new("echo").controller::<Echoes>().main()
}
