//! An operator that runs PostgreSQL for each `Database`.

mod children;
mod controller;
mod database;
#[cfg(test)]
pub(crate) mod scenario;
mod sidecar;
#[cfg(test)]
mod test;
mod types;

use trimtab::App;

fn app() -> App {
    App::new("database")
        .types_from("crds", "types")
        .controller::<controller::Databases>()
        .admission(sidecar::admission())
        .with(trimtab_controllers::control_plane())
        .with(trimtab_controllers::node_agent())
}

pub(crate) fn main() -> std::process::ExitCode {
    app().main()
}
