//! Small controllers, each with one planted bug that a run without faults does not show, or with
//! that bug mended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use trimtab::prelude::*;
use trimtab::testing::{Fake, Simulation};

use crate::garden::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Buggy,
    Mended,
}
use Version::{Buggy, Mended};

/// An outside system: a colour for each name.
type Catalogue = BTreeMap<String, String>;

/// The twins get ten times the seeds with `TRIMTAB_SEEDS=2000`.
fn check(simulation: impl Fn(Version) -> Simulation, symptom: &str) {
    let failure = simulation(Buggy).run().expect_err("the bug is found");
    println!("{failure}");
    assert!(failure.problem().contains(symptom), "{failure}");
    assert!(
        failure.seed().is_none_or(|seed| seed <= 200) && failure.faults().len() <= 3,
        "{failure}"
    );
    simulation(Mended).run().unwrap();
    simulation(Mended).crash_at_every_write().unwrap();
}

fn simulate<C: Handle>(version: Version) -> Simulation {
    Simulation::new(app().given(version).controller::<C>())
        .fake(|catalogue: Fake<Catalogue>| catalogue)
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Sowing {
    plants: Owned<Plant>,
    status: StatusWriter<Bed>,
    #[controller(given)]
    version: Version,
}

impl Handle for Sowing {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        let planted = if self.version == Buggy {
            bed.status.planted
        } else {
            self.plants.of(bed).len() as u32
        };
        for _ in planted..bed.spec.size {
            self.plants.create(bed, &seedling(bed)).await?;
        }
        self.status
            .update(bed, |status| status.planted = bed.spec.size)
            .await?;
        Ok(Outcome::done())
    }
}

pub fn sowing(version: Version) -> Simulation {
    simulate::<Sowing>(version)
        .apply(bed("a", 2, ""))
        .apply(bed("a", 3, ""))
}

#[test]
fn a_create_that_is_not_idempotent() {
    check(sowing, "Plant default/a-*");
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Boasting {
    plants: Owned<Plant>,
    status: StatusWriter<Bed>,
    #[controller(given)]
    version: Version,
}

impl Handle for Boasting {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        if bed.status.planted == 0 {
            if self.version == Buggy {
                self.status.update(bed, |status| status.planted = 1).await?;
            }
            self.plants.apply(bed, Desired::new()).await?;
            self.status.update(bed, |status| status.planted = 1).await?;
        }
        Ok(Outcome::done())
    }
}

#[test]
fn a_status_written_before_the_effect() {
    check(
        |version| simulate::<Boasting>(version).apply(bed("a", 1, "")),
        "Plant default/a: 0 of it, not 1",
    );
}

macro_rules! listing {
    ($name:ident $(, $($attribute:tt)*)?) => {
        #[derive(Controller)]
        #[controller(resource = Bed $(, $($attribute)*)?)]
        struct $name {
            beds: Cache<Bed>,
            trigger: Trigger<Bed>,
            #[controller(given)]
            catalogue: Fake<Catalogue>,
            #[controller(given)]
            version: Version,
        }

        impl Handle for $name {
            async fn start(&self) -> Result<()> {
                let (trigger, catalogue) = (self.trigger.clone(), self.catalogue.clone());
                if self.version == Buggy {
                    self.beds.observe(move |change| {
                        if let (Some(gone), None) = (change.before().cloned(), change.after()) {
                            let catalogue = catalogue.clone();
                            trigger.spawn(async move { drop(catalogue.call("remove", |all| all.remove(gone.uid())).await) });
                        }
                    });
                }
                Ok(())
            }

            async fn handle(&self, bed: &Bed) -> Result<Outcome> {
                self.catalogue.call("set", |all| all.insert(bed.uid().into(), bed.spec.colour.clone())).await?;
                Ok(Outcome::done())
            }

            async fn finalize(&self, bed: &Bed) -> Result<Outcome> {
                self.catalogue.call("remove", |all| all.remove(bed.uid())).await?;
                Ok(Outcome::done())
            }
        }
    };
}

listing!(Careless);
listing!(Careful, finalizer = "example.com/catalogue");

#[test]
fn clean_up_without_a_finalizer() {
    let simulation = |version| match version {
        Buggy => simulate::<Careless>(version),
        Mended => simulate::<Careful>(version),
    };
    check(
        |version| {
            simulation(version)
                .apply(bed("a", 1, "red"))
                .apply(bed("a", 1, "blue"))
        },
        "the fake",
    );
}

/// Keeps the height of the tallest plant in a status.
#[derive(Controller)]
#[controller(resource = Bed)]
struct Counting {
    #[controller(wakes = |_, _| [Key::from("default/a")])]
    plants: Cache<Plant>,
    status: StatusWriter<Bed>,
    #[controller(default)]
    tallest: Arc<Mutex<u32>>,
    #[controller(given)]
    version: Version,
}

impl Handle for Counting {
    async fn start(&self) -> Result<()> {
        let tallest = self.tallest.clone();
        self.plants.observe(move |change| {
            if let trimtab::Change::Updated { new, .. } = change {
                *tallest.lock().unwrap() = new.spec.height;
            }
        });
        Ok(())
    }

    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        let by_level = self
            .plants
            .list()
            .iter()
            .map(|plant| plant.spec.height)
            .max()
            .unwrap_or(0);
        let tallest = if self.version == Buggy {
            *self.tallest.lock().unwrap()
        } else {
            by_level
        };
        self.status
            .update(bed, |status| status.planted = tallest)
            .await?;
        Ok(Outcome::done())
    }
}

#[test]
fn action_on_an_edge_and_not_on_the_level() {
    let grow = |plant: &mut Plant| plant.spec.height = 9;
    let script = |version| {
        simulate::<Counting>(version)
            .apply(bed("a", 1, ""))
            .apply(plant("rose", ""))
            .update("rose", grow)
    };
    check(script, "status.planted is absent, not 9");
}

/// Remembers which beds it has planted.
#[derive(Controller)]
#[controller(resource = Bed)]
struct Remembering {
    plants: Owned<Plant>,
    #[controller(default)]
    planted: Mutex<BTreeSet<String>>,
    #[controller(given)]
    version: Version,
}

impl Handle for Remembering {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        let identity = if self.version == Buggy {
            bed.name()
        } else {
            bed.uid()
        };
        if !self.planted.lock().unwrap().contains(identity) && self.plants.of(bed).is_empty() {
            self.plants.create(bed, &seedling(bed)).await?;
            self.planted.lock().unwrap().insert(identity.to_owned());
        }
        Ok(Outcome::done())
    }
}

#[test]
fn matching_by_name_and_not_by_uid() {
    check(
        |version| simulate::<Remembering>(version).apply(bed("a", 1, "")),
        "0 of it, not 1",
    );
}

macro_rules! painter {
    ($name:ident, |$version:ident| $field:expr, $value:expr) => {
        #[derive(Controller)]
        #[controller(resource = Bed)]
        struct $name {
            plants: Owned<Plant>,
            #[controller(given)]
            version: Version,
        }

        impl Handle for $name {
            async fn handle(&self, bed: &Bed) -> Result<Outcome> {
                let $version = self.version;
                self.plants
                    .apply(bed, Desired::new().label($field, $value))
                    .await?;
                Ok(Outcome::done())
            }
        }
    };
}

painter!(Red, |_version| "colour", "red");
painter!(
    Blue,
    |version| if version == Buggy { "colour" } else { "border" },
    "blue"
);

#[test]
fn two_controllers_that_fight_over_a_field() {
    let app = |version| {
        app()
            .given(version)
            .controller::<Red>()
            .controller::<Blue>()
    };
    check(
        |version| Simulation::new(app(version)).apply(bed("a", 1, "")),
        "it loops hot",
    );
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Shrugging {
    plants: Owned<Plant>,
    #[controller(given)]
    version: Version,
}

impl Handle for Shrugging {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        match self
            .plants
            .apply(bed, Desired::new().set("spec.colour", &bed.spec.colour))
            .await
        {
            Err(error) if self.version == Mended => Err(error.into()),
            _ => Ok(Outcome::done()),
        }
    }
}

#[test]
fn an_error_that_is_swallowed() {
    check(
        |version| {
            simulate::<Shrugging>(version)
                .apply(bed("a", 1, "red"))
                .apply(bed("a", 1, "blue"))
        },
        "Plant default/a",
    );
}

/// Swaps its one plant for one of the new colour.
#[derive(Controller)]
#[controller(resource = Bed)]
struct Swapping {
    plants: Owned<Plant>,
    #[controller(given)]
    version: Version,
}

impl Handle for Swapping {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        let plant = self
            .plants
            .apply(bed, Desired::named(&bed.spec.colour))
            .await;
        if self.version == Buggy || plant.is_ok() {
            self.plants
                .prune(bed, |plant| plant.name() == bed.spec.colour)
                .await?;
        }
        Ok(plant.map(|_| Outcome::done())?)
    }
}

#[test]
fn a_step_that_goes_on_although_the_one_before_failed() {
    let script = |version| {
        let mut planted_for = None;
        simulate::<Swapping>(version)
            .apply(bed("a", 1, "red"))
            .settle()
            .apply(bed("a", 1, "blue"))
            .invariant("a planted bed is never bare", move |state| {
                let Some(bed) = state.get::<Bed>("a") else {
                    return Ok(());
                };
                let is_its_own =
                    |plant: &Arc<Plant>| plant.metadata.owner_references[0].uid == bed.uid();
                if state.list::<Plant>().iter().any(is_its_own) {
                    planted_for = Some(bed.uid().to_owned());
                } else if planted_for.as_deref() == Some(bed.uid()) {
                    return Err("it has no plant".to_owned());
                }
                Ok(())
            })
    };
    check(script, "never bare");
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Littering {
    plants: Client<Plant>,
}

impl Handle for Littering {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        self.plants.apply(Desired::named(bed.name())).await?;
        Ok(Outcome::done())
    }
}

#[test]
fn a_child_without_an_owner_and_a_finalizer_that_nobody_removes_are_leaks() {
    let littering = || simulate::<Littering>(Buggy).apply(bed("a", 1, "")).seeds(5);
    assert!(
        littering()
            .run()
            .unwrap_err()
            .problem()
            .contains("it leaks")
    );
    littering().ignore_objects::<Plant>(|_| true).run().unwrap();

    let mut held = bed("a", 1, "");
    held["metadata"]["finalizers"] = json!(["example.com/nobody"]);
    assert!(
        Simulation::new(app())
            .apply(held)
            .run()
            .unwrap_err()
            .problem()
            .contains("example.com/nobody")
    );
}
