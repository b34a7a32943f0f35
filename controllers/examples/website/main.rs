//! An operator that serves each `Website` with a Deployment and a Service.

mod controller;
#[cfg(test)]
mod test;
mod v1alpha1;
mod website;

use trimtab::App;

fn app() -> App {
    App::new("website")
        .given(controller::Dns::default())
        .controller::<controller::Websites>()
        .with(trimtab_controllers::builtins())
}

pub(crate) fn main() -> std::process::ExitCode {
    app().main()
}
