//! Conditions: the usual way for a status to say how things stand.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Meta, Object, Time, UnknownWord};

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub enum ConditionStatus {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// Nobody can tell.
    #[default]
    Unknown,
}

/// Any other word reads as `Unknown`, since programs match on exactly these three. An update leaves the stored word.
impl<'de> Deserialize<'de> for ConditionStatus {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = UnknownWord::read(
            deserializer,
            "ConditionStatus",
            &["True", "False", "Unknown"],
        )?;
        Ok(word.map_or(Self::Unknown, |place| {
            [Self::True, Self::False, Self::Unknown][place]
        }))
    }
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

/// One aspect of an object's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// The aspect, such as `Ready`.
    pub r#type: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, as one word for programs, such as `PodsStarting`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When `status` last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
    /// The generation of the object that it was found for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    /// A condition that gets its time when it is [set](Conditions::set). `status` may be a `bool`.
    pub fn new(
        r#type: impl Into<String>,
        status: impl Into<ConditionStatus>,
        reason: impl Into<String>,
    ) -> Self {
        Self {
            r#type: r#type.into(),
            status: status.into(),
            reason: reason.into(),
            message: String::new(),
            last_transition_time: None,
            observed_generation: None,
        }
    }

    /// Adds the message.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self
    }

    /// Notes the generation of the object that it was found for.
    #[must_use]
    pub fn observing(mut self, object: &impl Object) -> Self {
        self.observed_generation = Some(object.meta().generation());
        self
    }

    /// Whether it holds.
    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }

    /// Whether it was found for the object's present generation. One that names no generation counts as current.
    pub fn is_current(&self, object: &impl Object) -> bool {
        self.observed_generation
            .is_none_or(|observed| observed >= object.meta().generation())
    }
}

/// At most one condition of each type.
///
/// ```
/// use trimtab::resource::{Condition, Conditions};
///
/// let mut conditions = Conditions::default();
/// conditions.set(Condition::new("Ready", false, "Starting"));
/// conditions.set(Condition::new("Ready", true, "Serving"));
/// assert!(conditions.is_true("Ready") && conditions.iter().count() == 1);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    /// Adds a condition or replaces that of its type.
    ///
    /// The time of transition moves only when the status does, so setting the same again causes no write.
    pub fn set(&mut self, mut condition: Condition) {
        let old = self.0.iter_mut().find(|old| old.r#type == condition.r#type);
        let since = old
            .as_ref()
            .filter(|old| old.status == condition.status)
            .and_then(|old| old.last_transition_time);
        condition.last_transition_time = since
            .or(condition.last_transition_time)
            .or_else(|| Some(Time::now().whole_seconds()));
        match old {
            Some(old) => *old = condition,
            None => self.0.push(condition),
        }
    }

    /// Removes the condition of a type, and gives it.
    pub fn remove(&mut self, r#type: &str) -> Option<Condition> {
        let place = self
            .0
            .iter()
            .position(|condition| condition.r#type == r#type)?;
        Some(self.0.remove(place))
    }

    /// The condition of a type.
    pub fn get(&self, r#type: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == r#type)
    }

    /// Whether the condition of a type is there and holds.
    pub fn is_true(&self, r#type: &str) -> bool {
        self.get(r#type).is_some_and(Condition::is_true)
    }

    /// All of them, in the order in which they were first set.
    pub fn iter(&self) -> impl Iterator<Item = &Condition> {
        self.0.iter()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Condition> for Conditions {
    /// Keeps the times as they are, and the last condition of each type.
    fn from_iter<I: IntoIterator<Item = Condition>>(conditions: I) -> Self {
        let mut all = Self::default();
        for condition in conditions {
            all.remove(&condition.r#type);
            all.0.push(condition);
        }
        all
    }
}

/// For `#[field(message_required)]`, on `Conditions` or an `Option` of them.
pub fn with_messages<S: serde::Serializer>(
    conditions: &impl Serialize,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut list = serde_json::to_value(conditions).map_err(serde::ser::Error::custom)?;
    let all = list.as_array_mut().into_iter().flatten();
    for condition in all.filter_map(serde_json::Value::as_object_mut) {
        condition.entry("message").or_insert("".into());
    }
    list.serialize(serializer)
}
